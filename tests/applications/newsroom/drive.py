"""Uses the site through Django alone: `migrate`, `populate USERS` or `visit USERNAME PASSWORD`."""

import json
import os
import sys
from datetime import UTC, datetime, timedelta
from random import Random

import django

os.environ["DJANGO_SETTINGS_MODULE"] = "settings"
django.setup()

from desk.models import Note, Photo, Review, Story, Tag  # noqa: E402
from django.contrib import admin  # noqa: E402
from django.contrib.auth.hashers import PBKDF2PasswordHasher  # noqa: E402
from django.contrib.auth.models import Group, Permission, User  # noqa: E402
from django.core.management import call_command  # noqa: E402
from django.db import transaction  # noqa: E402
from django.db.models import F  # noqa: E402
from django.test import Client  # noqa: E402
from django.urls import reverse  # noqa: E402

# The real cost would be most of the test's time.
PBKDF2PasswordHasher.iterations = 1000


def migrate():
    call_command("migrate", verbosity=0)


def populate(users):
    migrate()
    with transaction.atomic():
        _write_rows(int(users), Random(6))


def _write_rows(count, random):
    editors = Group.objects.create(name="Editors")
    editors.permissions.set(Permission.objects.filter(codename__endswith="_story"))
    users = [User.objects.create_superuser("chief", "chief@gazette.test", "the real password")]
    for n in range(1, count):
        users.append(User.objects.create_user(f"writer{n}", f"writer{n}@gazette.test", f"secret {n}"))
    editors.user_set.set(users[::3])
    tags = [Tag.objects.create(slug=f"beat-{n}") for n in range(8)]
    for n in range(120):
        author, status = random.choice(users), random.choice(Story.Status.values)
        created = datetime(2024, 1, 1, tzinfo=UTC) + timedelta(hours=random.randrange(8000))
        model, more = (Story, {}) if n % 3 else (Review, {"stars": random.randint(1, 5)})
        story = model.objects.create(
            author=author,
            title=f"Unpublished scoop number {n}",
            status=status,
            created_at=created,
            published_at=created + timedelta(hours=random.randint(1, 72)) if status == "live" else None,
            **more,
        )
        story.tags.set(random.sample(tags, random.randint(0, 3)))
        about = Story.objects.get(pk=story.pk)
        if n % 2:
            about = Photo.objects.create(
                photographer=author, caption=f"Scene {n}", fee=random.randint(20, 90)
            )
        Note.objects.create(about=about, body=f"Check the source of item {n} again.")


def visit(username, password):
    """Log in, open each model's list and first row, and add a review."""
    call_command("migrate", check_unapplied=True, verbosity=0)
    client = Client()
    login = client.post(reverse("admin:login"), {"username": username, "password": password})
    assert login.status_code == 302, "the login was refused"
    pages = {}
    for model in admin.site._registry:
        name = f"admin:{model._meta.app_label}_{model._meta.model_name}"
        urls = [reverse(f"{name}_changelist"), reverse(f"{name}_change", args=[model.objects.first().pk])]
        pages[model.__name__] = [client.get(url).status_code for url in urls]
    found = {
        "pages": pages,
        "rows": {model.__name__: model.objects.count() for model in admin.site._registry},
        "usernames": list(User.objects.values_list("username", flat=True)),
        "statuses": sorted(set(Story.objects.values_list("status", flat=True))),
        "stars": sorted({review.stars for review in Review.objects.all()}),
        "notes_about": sorted({type(note.about).__name__ for note in Note.objects.all()}),
        "editor_rights": sorted(Group.objects.first().permissions.values_list("codename", flat=True)),
        "published_early": Story.objects.filter(published_at__lt=F("created_at")).count(),
    }
    form = {
        "author": User.objects.get(username=username).pk,
        "title": "Added in the admin",
        "status": "draft",
        "tags": [Tag.objects.first().pk],
        "created_at_0": "2025-03-01",
        "created_at_1": "09:30",
        "stars": 4,
    }
    client.post(reverse("admin:desk_review_add"), form)
    found["saved"] = Review.objects.filter(title=form["title"], tags__isnull=False).count()
    return found


if __name__ == "__main__":
    action = {"migrate": migrate, "populate": populate, "visit": visit}[sys.argv[1]]
    print(json.dumps(action(*sys.argv[2:])))
