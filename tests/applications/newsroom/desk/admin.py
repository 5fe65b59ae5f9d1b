from django.contrib import admin

from .models import Note, Photo, Review, Story, Tag

admin.site.register(Tag, list_display=["slug"])
admin.site.register(Story, list_display=["title", "author", "status", "created_at"], list_filter=["status"])
admin.site.register(Review, list_display=["title", "author", "stars"])
admin.site.register(Photo, list_display=["caption", "photographer", "fee"])
admin.site.register(Note, list_display=["body", "about"])
