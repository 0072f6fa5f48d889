from django.db import models


class Line(models.Model):
    value = models.TextField()
