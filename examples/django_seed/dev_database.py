"""Builds a developer's database: Django's migrations, then dbsynth's rows.

In a project of your own, leave out `settings.configure` and set DJANGO_SETTINGS_MODULE.
"""

import django
from django.conf import settings
from django.core.management import call_command

import dbsynth

settings.configure(
    DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": "dev.sqlite"}},
    INSTALLED_APPS=["django.contrib.auth", "django.contrib.contenttypes", "django.contrib.sessions"],
)
django.setup()
call_command("migrate", verbosity=0)

# The content types and permissions that `migrate` made stay as they are, and new rows refer to them.
summary = dbsynth.seed(
    settings.DATABASES["default"]["NAME"],
    rows={"*": 40, "auth_group": 5},
    login=True,
    config={"tables": {"django_session": {"role": "empty"}}},
)
print(f"Log in as {summary.accounts[0]}")
print(f"Password: {summary.password}")
