import base64
import re

import pytest

from datastreams import registry
from sourcesink.home import EXAMPLES
from tests.support.services import AUTH

LOGIN = {"Authorization": "Basic " + base64.b64encode(":".join(AUTH).encode()).decode()}


def test_the_home_page_has_every_pipeline():
    listed = [name for example in EXAMPLES for name in example.pipelines]
    assert sorted(listed) == sorted(pipeline.name for pipeline in registry.pipelines)


@pytest.mark.django_db(transaction=True)
def test_every_link_of_the_home_page_leads_somewhere(admin_client):
    links = re.findall(r'<a href="(.*?)"', admin_client.get("/").text)
    assert {"/admin/", "/api/docs/", "/ws/countries.wsdl"} <= set(links)
    answers = {link: admin_client.get(link, headers=LOGIN).status_code for link in links}
    assert answers == dict.fromkeys(links, 200)


def test_the_api_docs_need_no_internet(deploy, page):
    site = deploy(OPEN_PATHS="/").start("serve", "--only", "soap-to-db")
    fetched = []
    page.on("request", lambda request: fetched.append(request.url))
    page.goto(site.url)
    page.get_by_role("link", name="API docs").click()
    page.get_by_text("/rest/orderproduct").first.click()
    page.get_by_role("button", name="Try it out").wait_for()
    assert not [url for url in fetched if not url.startswith((site.url, "data:"))]
