from django.db import models


class Booking(models.Model):
    """Nothing is unique, so a record that is written twice shows."""

    number = models.IntegerField()
    quantity = models.IntegerField()


class Opening(models.Model):
    """While there is none, every order is refused."""
