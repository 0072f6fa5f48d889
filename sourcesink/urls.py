from importlib.util import find_spec

from django.conf import settings
from django.contrib import admin
from django.http import HttpResponse
from django.urls import include, path
from drf_spectacular.views import SpectacularAPIView, SpectacularSwaggerSplitView

from sourcesink.home import home

urlpatterns = [
    path("", home),
    # Browsers ask for it, and each "Not Found" would be a warning in the log.
    path("favicon.ico", lambda request: HttpResponse(status=204)),
    path("api/schema/", SpectacularAPIView.as_view(), name="schema"),
    path("api/docs/", SpectacularSwaggerSplitView.as_view(), name="api-docs"),
    path("admin/", admin.site.urls),
    path("", include("datastreams.web.urls")),
    *(path("", include(f"{app}.urls")) for app in settings.EXAMPLES if find_spec(f"{app}.urls")),
]
