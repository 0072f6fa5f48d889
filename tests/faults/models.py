from django.db import models


class Line(models.Model):
    """Only ever appended, so a repeat or a wrong order stays visible."""

    id = models.BigAutoField(primary_key=True)
    customer = models.TextField()
    number = models.IntegerField()
    count = models.IntegerField()
