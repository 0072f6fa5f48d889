"""The API credentials, for Django REST framework."""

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
