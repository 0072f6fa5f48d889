import environ

env = environ.Env()
SECRET_KEY = env("SECRET_KEY", default="")
INSTALLED_APPS = [
    "django.contrib.admin",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "datastreams",
]
DATABASES = {"default": env.db("DATABASE_URL", default="postgres:///unset")}
