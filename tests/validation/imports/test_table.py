import pytest

from validation.imports.table import Table, shipped
from validation.imports.vetting import lookalike


@pytest.mark.parametrize(
    ("module", "distribution"),
    [
        ("requests.adapters", "requests"),
        ("PIL.Image", "pillow"),
        ("sklearn.linear_model", "scikit-learn"),
        ("bs4", "beautifulsoup4"),
        ("jwt", "pyjwt"),
        ("serial", "pyserial"),
        ("fitz", "pymupdf"),
        ("whisper", "openai-whisper"),
        ("tavily", "tavily-python"),
        ("psycopg2.extras", "psycopg2-binary"),
        ("win32api", "pywin32"),
        ("wx.lib", "wxpython"),
        ("poetry.core.masonry", "poetry-core"),
        ("google.protobuf.json_format", "protobuf"),
        ("google.cloud.pubsub_v1", "google-cloud-pubsub"),
        ("google.cloud.secretmanager", "google-cloud-secret-manager"),
        ("google.cloud.exceptions", "google-cloud-core"),
        ("azure.storage.blob.aio", "azure-storage-blob"),
        ("opentelemetry.instrumentation.flask", "opentelemetry-instrumentation-flask"),
        ("snowflake.connector", "snowflake-connector-python"),
        ("aws_cdk.aws_s3", "aws-cdk-lib"),
        ("airflow.providers.amazon.aws", "apache-airflow-providers-amazon"),
        ("llama_index.llms.openai", "llama-index-llms-openai"),
    ],
)
def test_popular_imports_lead_to_their_projects(module, distribution):
    assert shipped().lookup(module).providers[0] == distribution


@pytest.mark.parametrize(
    "module",
    ["google", "azure.storage", "google.cloud.moon", "zope.moon", "airflow.providers.moon", "utils", "tests", "os"],
)
def test_namespaces_and_generic_names_lead_nowhere(module):
    assert shipped().lookup(module).providers == ()


def test_a_table_in_another_format_is_refused():
    with pytest.raises(ValueError, match="make_import_table"):
        Table("# Trivet import table, format 0\n")


@pytest.mark.parametrize("name", ["reqeusts", "request5", "requestss", "requests3", "python-requests", "re-quests"])
def test_near_misses_are_recognized(name):
    assert lookalike(name) == "requests"


@pytest.mark.parametrize("name", ["acme-widgets", "requests-moonphase", "sux"])
def test_other_names_are_no_near_misses(name):
    assert lookalike(name) is None
