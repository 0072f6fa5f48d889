from django.db import models


class Country(models.Model):
    """One row for each answered `getCountry` call."""

    id = models.UUIDField(primary_key=True)
    name = models.CharField(max_length=255)
    population = models.IntegerField()
    capital = models.CharField(max_length=255)
    currency = models.CharField(max_length=3)

    class Meta:
        db_table = "country"
        verbose_name_plural = "countries"

    def __str__(self) -> str:
        return self.name
