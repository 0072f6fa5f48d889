"""The API credentials, for Django REST framework."""

from drf_spectacular.authentication import BasicScheme
from rest_framework.authentication import BasicAuthentication
from rest_framework.exceptions import AuthenticationFailed
from rest_framework.request import Request

from datastreams.web import credentials


class ApiCredentials(BasicAuthentication):
    """Refuses what `credentials.admits` does not. Those it admits stay anonymous."""

    def authenticate(self, request: Request) -> None:
        if not credentials.admits(request._request):
            raise AuthenticationFailed(credentials.REFUSAL)

    def authenticate_header(self, request: Request) -> str:
        return credentials.CHALLENGE


class _Scheme(BasicScheme):  # type: ignore[no-untyped-call]
    """Being defined is enough to put the credentials in the OpenAPI schema."""

    target_class = f"{__name__}.ApiCredentials"
    name = "apiCredentials"
