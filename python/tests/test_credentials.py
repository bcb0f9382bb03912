"""Who signs in to a store, and where. Every endpoint is on 127.0.0.1, and so is the stand-in for a metadata service."""

import os
import pickle
import subprocess
import sys
import time

import polars as pl
import pytest
from servers import KEY, SECRET, Web
from test_stores import numbers, put_shards

import shardframe as sf

KEYS = {"aws_access_key_id": KEY, "aws_secret_access_key": SECRET}


@pytest.fixture(autouse=True)
def nobody(monkeypatch, tmp_path):
    """Leaves the process without any identity of its own."""
    for name in [name for name in os.environ if name.startswith(("AWS_", "GOOGLE_", "AZURE_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(tmp_path / "credentials"))
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    with Web({}) as metadata:
        monkeypatch.setenv("AWS_METADATA_ENDPOINT", metadata.url)
        yield


@pytest.fixture
def place(s3, url, proxy):
    """The options of a store that has two shards, without its keys."""
    put_shards(s3, url, 2, 2)
    return {name: value for name, value in proxy.options.items() if name not in KEYS}


@pytest.fixture
def profile(tmp_path, proxy):
    keys = "\n".join(f"{name} = {value}" for name, value in KEYS.items())
    (tmp_path / "config").write_text(f"[profile lab]\nregion = us-east-1\nendpoint_url = {proxy.url}\n{keys}\n")
    return "lab"


def test_a_function(s3, url, place):
    options = {"storage_options": place, "credential_provider": lambda: (KEYS, None)}
    scan = sf.scan_tfrecord(url, **options)
    assert scan.collect()["n"].to_list() == pickle.loads(pickle.dumps(scan)).collect()["n"].to_list() == [0, 1, 2, 3]
    assert pl.DataFrame(sf.open_batches(url, **options)).height == 4
    sf.write_tfrecord(scan, f"{url}/out/a", **options)
    assert numbers(s3.get(f"{url}/out/a")) == [0, 1, 2, 3]
    assert SECRET not in scan.explain() + str(pickle.dumps(scan))


def test_credentials_are_renewed_during_a_job(url, place, proxy):
    expiries = []

    def provider():
        expiries.append(time.time() + 0.2)
        return KEYS, expiries[-1]

    proxy.fault = lambda request: time.sleep(0.25)
    sf.convert(url, f"{url}/out.parquet", storage_options=place, credential_provider=provider)
    assert len(expiries) > 2


def test_lasting_credentials_are_asked_for_once(url, place):
    calls = []
    sf.read(url, storage_options=place, credential_provider=lambda: (calls.append(1) or KEYS, time.time() + 3600))
    assert len(calls) == 1


def test_each_side_of_a_conversion_has_its_provider(s3, url, place):
    with pytest.raises(PermissionError):
        sf.convert(
            url,
            f"{url}/out.parquet",
            storage_options=place,
            credential_provider=lambda: (KEYS, None),
            output_storage_options=place,
            output_credential_provider=lambda: (KEYS | {"aws_secret_access_key": "wrong"}, None),
        )


@pytest.mark.parametrize(
    ("provider", "message"),
    [
        (lambda: {}["the session has expired"], "the session has expired"),
        (lambda: ({"bearer_token": SECRET}, None), "must give aws_access_key_id"),
        (lambda: (KEYS | {"aws_session_token": "a\nb"}, None), "as plain text"),
        (lambda: KEYS, "signing in failed"),
    ],
)
def test_a_provider_that_fails(url, place, provider, message):
    with pytest.raises(OSError, match=message) as error:
        sf.read(url, storage_options=place, credential_provider=provider)
    assert SECRET not in str(error.value)


def test_profiles(url, place, profile, monkeypatch):
    assert sf.read(url, storage_options={"aws_profile": profile}).height == 4
    assert sf.read(url, credential_provider=pl.CredentialProviderAWS(profile_name=profile)).height == 4
    with pytest.raises(ValueError, match="other"):
        sf.read(url, storage_options=place | {"aws_profile": "other"})
    monkeypatch.setenv("AWS_PROFILE", profile)
    assert sf.read(url).height == 4
    command = [sys.executable, "-m", "shardframe", "verify", url]
    assert subprocess.run(command, capture_output=True).returncode == 0


def test_the_default_provider_of_polars_beats_the_environment(url, place, monkeypatch):
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "someone")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "else")
    with pl.Config(default_credential_provider=lambda: (KEYS, None)):
        assert sf.read(url, storage_options=place).height == 4
    with pytest.raises(PermissionError):
        sf.read(url, storage_options=place)


def test_the_default_provider_none_asks_no_library(url, place, monkeypatch):
    asked = []
    monkeypatch.setattr("shardframe._credentials._automatic", lambda *arguments: asked.append(arguments))
    for default, count in [(None, 0), ("auto", 1)]:
        with pl.Config(default_credential_provider=default), pytest.raises(OSError):
            sf.read(url, storage_options=place | {"max_retries": 0})
        assert len(asked) == count


def test_each_run_signs_in_anew(url, place, tmp_path, monkeypatch):
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "")
    monkeypatch.setenv("AWS_SESSION_TOKEN", "left-over")
    with pytest.raises(OSError, match="signing in failed"):
        sf.read(url, storage_options=place)
    profile = f"[default]\naws_access_key_id = {KEY}\naws_secret_access_key = "
    (tmp_path / "credentials").write_text(profile + SECRET)
    assert sf.read(url, storage_options=place).height == 4
    (tmp_path / "credentials").write_text(profile + "wrong")
    with pytest.raises(PermissionError):
        sf.read(url, storage_options=place)


def test_a_provider_beats_a_variable_for_anonymous_access(url, place, monkeypatch):
    monkeypatch.setenv("AWS_SKIP_SIGNATURE", "true")
    assert sf.read(url, storage_options=place, credential_provider=lambda: (KEYS, None)).height == 4


@pytest.mark.parametrize(("name", "value"), [("aws_session_token", "token\n"), ("aws_endpoint_url", "127.0.0.1:1")])
def test_a_value_that_no_request_can_hold(s3, url, name, value):
    with pytest.raises(ValueError, match=name):
        sf.read(url, storage_options=s3.options | {name: value})


@pytest.mark.parametrize("provider", ["auto", None])
def test_without_credentials(url, place, provider):
    with pytest.raises(OSError, match=r"(?s)signing in failed.*skip_signature"):
        sf.read(url, storage_options=place, credential_provider=provider)


def test_options_beat_the_environment_as_a_whole(s3, url, proxy, monkeypatch):
    tokens = []
    proxy.fault = lambda request: tokens.append(request.headers["x-amz-security-token"])
    with Web({}) as elsewhere:
        monkeypatch.setenv("AWS_ENDPOINT_URL_S3", elsewhere.url)
        monkeypatch.setenv("AWS_SESSION_TOKEN", "of-someone-else")
        sf.write_npy(pl.DataFrame({"n": [1]}), f"{url}/a.npy", storage_options=proxy.options)
    assert s3.names(url) == ["a.npy"]
    assert set(tokens) == {None}


@pytest.mark.parametrize("name", ["google_service_account", "azure_storage_account_key", "rate_limit", "aws_regoin"])
def test_an_option_that_would_do_nothing_is_refused(s3, url, name):
    with pytest.raises(ValueError, match=name) as error:
        sf.read(url, storage_options=s3.options | {name: "hidden-value"})
    assert "hidden-value" not in str(error.value)
