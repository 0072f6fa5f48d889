from django.contrib import admin

from sourcesink.countries.models import Country

admin.site.register(
    Country,
    list_display=["name", "capital", "population", "currency", "id"],
    list_filter=["currency"],
    search_fields=["name"],
)
