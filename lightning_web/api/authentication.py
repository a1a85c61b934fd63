"""Who is asking, and whether their role and their token's scope allow it."""

from django.contrib.auth.models import User
from rest_framework.authentication import TokenAuthentication
from rest_framework.exceptions import AuthenticationFailed
from rest_framework.permissions import SAFE_METHODS, BasePermission
from rest_framework.request import Request

from lightning_web.jobs.errors import NotAllowedError
from lightning_web.jobs.models import Token
from lightning_web.jobs.permissions import roles
from lightning_web.jobs.permissions.roles import Role


class BearerAuthentication(TokenAuthentication):
    keyword = "Bearer"

    def authenticate_credentials(self, key: str) -> tuple[User, Token]:
        if token := Token.find(key):
            return token.user, token
        raise AuthenticationFailed("The token is not valid, or has expired.")


class RoleAndScope(BasePermission):
    """A view may state `read_role` and `write_role`. Writing takes an operator unless it says otherwise."""

    def has_permission(self, request: Request, view: object) -> bool:
        if not isinstance(request.user, User):
            return False
        if request.method in SAFE_METHODS:
            role, scope = getattr(view, "read_role", Role.VIEWER), Token.Scope.READ
        else:
            role, scope = getattr(view, "write_role", Role.OPERATOR), Token.Scope.IMPORT
        if role == Role.ADMINISTRATOR or getattr(view, "takes_full_scope", False):
            scope = Token.Scope.FULL
        roles.require(request.user, role)
        order = Token.Scope.values
        if isinstance(request.auth, Token) and order.index(request.auth.scope) < order.index(scope):
            raise NotAllowedError(f"This takes a token with the scope '{scope}'.", fix="Create one.")
        return True
