from django.conf import settings
from django.contrib.contenttypes.fields import GenericForeignKey
from django.contrib.contenttypes.models import ContentType
from django.db import models


class Tag(models.Model):
    slug = models.SlugField(unique=True)


class Story(models.Model):
    class Status(models.TextChoices):
        DRAFT = "draft"
        LIVE = "live"
        SPIKED = "spiked"

    author = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE)
    title = models.CharField(max_length=120)
    status = models.CharField(max_length=10, choices=Status, default=Status.DRAFT)
    tags = models.ManyToManyField(Tag, blank=True)
    created_at = models.DateTimeField()
    published_at = models.DateTimeField(null=True, blank=True)


class Review(Story):
    stars = models.PositiveSmallIntegerField(choices=[(stars, "*" * stars) for stars in range(1, 6)])


class Photo(models.Model):
    photographer = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE)
    caption = models.CharField(max_length=200)
    fee = models.DecimalField(max_digits=7, decimal_places=2)


class Note(models.Model):
    content_type = models.ForeignKey(ContentType, models.CASCADE)
    object_id = models.PositiveBigIntegerField()
    about = GenericForeignKey()
    body = models.TextField()
