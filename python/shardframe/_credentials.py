"""Finds credentials for object stores, with the providers that Polars uses."""

import importlib
import os
import uuid
from collections.abc import Callable, Mapping
from typing import Any, Literal, TypeAlias

Provider: TypeAlias = Callable[[], tuple[Mapping[str, str | None], float | None]]
CredentialProvider: TypeAlias = Provider | Literal["auto"] | None

# These are the errors by which the libraries of the three clouds say that they have found nobody.
_NO_IDENTITY = ("EmptyCredentialError", "DefaultCredentialsError", "ClientAuthenticationError")

# Options reach the core as text, so a provider travels as its token here.
_PROVIDERS: dict[str, Provider] = {}


def token_of(provider: Provider | None) -> str:
    if provider is None:
        return "false"
    if not callable(provider):
        raise TypeError(f'credential_provider is a function, "auto" or None, not {type(provider).__name__}')
    token = next((token for token, known in list(_PROVIDERS.items()) if known == provider), uuid.uuid4().hex)
    _PROVIDERS[token] = provider
    return token


def providers_in(text: str) -> dict[str, Provider]:
    """Returns the providers that a serialized plan refers to, for `adopt` in the process that runs it."""
    return {token: provider for token, provider in list(_PROVIDERS.items()) if token in text}


def adopt(providers: Mapping[str, Provider]) -> None:
    _PROVIDERS.update(providers)


def find(
    url: str, token: str | None, profile: str | None, has_ambient_secret: bool, options: list[tuple[str, str]]
) -> tuple[Provider | None, dict[str, str]]:
    """Returns a provider if there is one, and the options of a profile. Each run of the core asks once for a store."""
    if token is not None and token not in _PROVIDERS:
        raise ValueError("the credential provider belongs to another process")
    provider: Any = _PROVIDERS[token] if token else "auto" if profile else _default_of_polars()
    if provider is None or (provider == "auto" and has_ambient_secret and not profile):
        return None, {}

    import polars as pl

    added = {}
    if provider == "auto":
        provider = _automatic(url.split("://")[0], profile, dict(options))
    if isinstance(provider, pl.CredentialProviderAWS):
        added = _profile_options(provider.profile_name, provider.region_name)
    return (None if provider is None else lambda: _without_nones(*provider())), added


def _without_nones(names: Mapping[str, str | None], expiry: float | None) -> tuple[dict[str, str], float | None]:
    return {name: value for name, value in names.items() if value is not None}, expiry


def _default_of_polars() -> Any:
    """`pl.Config.set_default_credential_provider` has no getter, so this takes a private name."""
    try:
        default = importlib.import_module("polars.io.cloud.credential_provider._builder").DEFAULT_CREDENTIAL_PROVIDER
    except (AttributeError, ImportError):
        default = NotImplemented
    if default is None or default == "auto" or callable(default):
        return default
    # To go on as if none were set could sign in as somebody else.
    raise ValueError(
        "this version of Polars does not tell its default credential provider; "
        "give credential_provider (None for the environment's secrets), or credentials in storage_options"
    )


def _automatic(scheme: str, profile: str | None, options: dict[str, str]) -> Any:
    """Without the cloud's library, or if that finds no identity, the core looks in the usual places by itself."""
    import polars as pl

    try:
        if scheme == "gs":
            provider: Any = pl.CredentialProviderGCP()
        elif scheme.startswith("s3"):
            provider = pl.CredentialProviderAWS(profile_name=profile)
        else:
            tenants = [value for name, value in options.items() if name.endswith(("tenant_id", "authority_id"))]
            provider = pl.CredentialProviderAzure(tenant_id=tenants[0] if tenants else None)
        provider()
    except Exception as error:
        finds_nothing = type(error).__name__ in _NO_IDENTITY
        is_asked_for = profile or (scheme.startswith("s3") and os.environ.get("AWS_PROFILE") and finds_nothing)
        if is_asked_for or not (finds_nothing or isinstance(error, ImportError)):
            raise
        return None
    return provider


def _profile_options(profile: str | None, region: str | None) -> dict[str, str]:
    config = importlib.import_module("botocore.session").Session(profile=profile).get_scoped_config()
    found = {"region": region or config.get("region"), "endpoint_url": config.get("endpoint_url")}
    return {name: value for name, value in found.items() if value}
