"""XML and Python values map to each other with nothing lost."""

from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st
from lxml import etree

from datastreams.sources.soap.contract import Contract
from datastreams.sources.soap.documents import read_files
from datastreams.sources.soap.values import Values
from tests.soap.support import XSI, write_wsdl

TYPES = """
<complexType name="Shape"><sequence><element name="id" type="int"/></sequence></complexType>
<complexType name="Circle"><complexContent><extension base="t:Shape">
  <sequence><element name="r" type="double"/></sequence></extension></complexContent></complexType>
<complexType name="Amount"><simpleContent><extension base="decimal">
  <attribute name="unit" type="string" default="EUR"/></extension></simpleContent></complexType>
<complexType name="Both"><all>
  <element name="a" type="boolean"/><element name="b" type="int"/></all></complexType>
<simpleType name="Either"><union memberTypes="int date"/></simpleType>
<simpleType name="Code"><restriction base="int"><enumeration value="7"/></restriction></simpleType>
<complexType name="Tree"><sequence>
  <element name="a" type="t:Tree" minOccurs="0" maxOccurs="9"/></sequence></complexType>
<complexType name="Fee"><simpleContent><extension base="t:Amount">
  <attribute name="tax" type="boolean"/></extension></simpleContent></complexType>
<complexType name="Small"><simpleContent><restriction base="t:Amount">
  <maxInclusive value="9"/></restriction></simpleContent></complexType>
<simpleType name="Ints"><list itemType="int"/></simpleType>
<group name="Pair"><sequence>
  <element name="k" type="string"/><element name="v" type="int" minOccurs="0"/></sequence></group>
"""


def mapping(folder, members, options=""):
    content = f"<complexType {options}><sequence>{members}</sequence></complexType>"
    wsdl = write_wsdl(folder, f'{TYPES}<element name="in">{content}</element>')
    contract = Contract(read_files(wsdl, {}))
    return contract, Values(contract)


def one(kind, options=""):
    return f'<element name="a" type="{kind}" {options}/>'


def there_and_back(contract, values, value):
    element = etree.fromstring(etree.tostring(values.write("{urn:t}in", value)))
    assert contract.violation(element) is None
    return values.read(element)


B = '<element name="b" type="int" nillable="true"/>'
EITHER = one("boolean") + B


@pytest.mark.parametrize(
    ("members", "xml", "value"),
    [
        (one("string"), "<a/>", {"a": ""}),
        (one("string"), "<a> x </a>", {"a": " x "}),
        (one("int", 'default="7"'), "<a/>", {"a": 7}),
        (one("int", 'default="7" nillable="true"'), '<a xsi:nil="1"/>', {"a": None}),
        (one("int", 'minOccurs="0" nillable="true"'), "", {}),
        (one("int", 'minOccurs="0" nillable="true"'), '<a xsi:nil="true"/>', {"a": None}),
        (one("int", 'minOccurs="0" maxOccurs="9"'), "", {"a": []}),
        (
            one("int", 'maxOccurs="9" nillable="true"'),
            '<a>+1</a><a xsi:nil="1"/>',
            {"a": [1, None]},
        ),
        (one("decimal"), "<a>\n -12.30 </a>", {"a": Decimal("-12.30")}),
        (one("double"), "<a>-INF</a>", {"a": float("-inf")}),
        (one("date"), "<a>0900-01-02+02:00</a>", {"a": date(900, 1, 2)}),
        (one("time"), "<a>10:00:00Z</a>", {"a": time(10, tzinfo=UTC)}),
        (one("dateTime"), "<a>2026-12-31T24:00:00Z</a>", {"a": datetime(2027, 1, 1, tzinfo=UTC)}),
        (one("duration"), "<a>P1M</a>", {"a": "P1M"}),
        (one("gYear"), "<a>2026</a>", {"a": "2026"}),
        (one("hexBinary"), "<a>00fF</a>", {"a": b"\0\xff"}),
        (one("t:Either"), "<a>2026-01-02</a>", {"a": "2026-01-02"}),
        (one("t:Code"), "<a> 7 </a>", {"a": 7}),
        (one("int", 'fixed="7"'), "<a>7</a>", {"a": 7}),
        (one("anyType"), "<a>7</a>", {"a": "7"}),
        (one("t:Tree"), "<a><a><a/></a></a>", {"a": {"a": [{"a": [{"a": []}]}]}}),
        (one("t:Fee"), '<a tax="1">2</a>', {"a": {"value": 2, "unit": "EUR", "tax": True}}),
        (one("t:Small"), "<a>2</a>", {"a": {"value": 2, "unit": "EUR"}}),
        (one("t:Ints"), "<a> 1 2 </a>", {"a": [1, 2]}),
        (one("t:Amount"), "<a>1.50</a>", {"a": {"value": Decimal("1.50"), "unit": "EUR"}}),
        (
            one("t:Shape"),
            '<a xsi:type="Circle"><id>1</id><r>2</r></a>',
            {"a": {"id": 1, "r": 2.0, "xsi_type": "Circle"}},
        ),
        (f"<choice>{EITHER}</choice>", "<a>false</a>", {"a": False}),
        (f"<choice>{EITHER}</choice>", "<b>0</b>", {"b": 0}),
        (f"<choice>{EITHER}</choice>", '<b xsi:nil="true"/>', {"b": None}),
        (
            f"<choice><sequence>{EITHER}</sequence>{B}</choice>",
            "<b>1</b>",
            {"b": 1},
        ),
        (
            f"<choice><sequence>{EITHER}</sequence>{B}</choice>",
            "<a>1</a><b>1</b>",
            {"a": True, "b": 1},
        ),
        (one("t:Both"), "<a><b>1</b><a>1</a></a>", {"a": {"a": True, "b": 1}}),
        (f'<sequence minOccurs="0">{EITHER}</sequence>', "", {}),
        (f'<sequence maxOccurs="9">{one("int")}</sequence>', "<a>1</a><a>2</a>", {"a": [1, 2]}),
        (
            f'<choice maxOccurs="9">{EITHER}</choice>',
            "<b>1</b><a>1</a><b>2</b><b>3</b>",
            {"items": [{"b": 1}, {"a": True}, {"b": 2}, {"b": 3}]},
        ),
        (
            '<group ref="t:Pair" maxOccurs="9"/>',
            "<k>x</k><k>y</k><v>1</v><k>z</k>",
            {"items": [{"k": "x"}, {"k": "y", "v": 1}, {"k": "z"}]},
        ),
        (
            f'<sequence maxOccurs="9"><element name="k" type="int"/>'
            f'<choice minOccurs="0" maxOccurs="9">{EITHER}</choice></sequence>',
            "<k>1</k><b>1</b><a>1</a><b>2</b><k>2</k>",
            {
                "items": [
                    {"k": 1, "items": [{"b": 1}, {"a": True}, {"b": 2}]},
                    {"k": 2, "items": []},
                ]
            },
        ),
        (
            f'{one("int")}<element name="b" type="int"/>{one("int")}',
            "<a>1</a><b>2</b><a>3</a>",
            {"a": 1, "b": 2, "a_2": 3},
        ),
    ],
)
def test_xml_and_its_value(tmp_path, members, xml, value):
    contract, values = mapping(tmp_path, members)
    element = etree.fromstring(f'<in xmlns="urn:t" {XSI}>{xml}</in>')
    assert contract.violation(element) is None
    assert values.read(element) == value
    assert there_and_back(contract, values, value) == value


def test_a_member_of_a_substitution_group_is_kept(tmp_path):
    head = '<element name="a" type="int"/><element name="b" substitutionGroup="t:a"/>'
    content = '<sequence><element ref="t:a"/><element name="c" type="int"/></sequence>'
    wsdl = write_wsdl(
        tmp_path, f'{head}<element name="in"><complexType>{content}</complexType></element>'
    )
    values = Values(Contract(read_files(wsdl, {})))
    value = values.read(etree.fromstring('<in xmlns="urn:t"><b>1</b><c>2</c></in>'))
    assert value == {"any": ['<b xmlns="urn:t">1</b>'], "c": 2}


def test_what_the_schema_leaves_open_is_kept_as_text(tmp_path):
    _, values = mapping(tmp_path, '<any processContents="skip"/>', 'mixed="true"')
    value = values.read(etree.fromstring('<in xmlns="urn:t">a <x xmlns="urn:x">1</x>b</in>'))
    assert value == {"any": ['<x xmlns="urn:x">1</x>'], "value": "a b"}
    assert values.write("{urn:t}in", {"any": value["any"]}).findtext("{urn:x}x") == "1"


@pytest.mark.parametrize(
    ("members", "value", "words"),
    [
        (one("int"), {}, "a is required"),
        (one("int"), {"a": 1, "A": 1}, "in has no A; it has a"),
        (one("int"), {"a": [1]}, "a needs a single value"),
        (one("int"), [1], "in needs a dict"),
        (one("string"), {"a": "\x01"}, "XML compatible"),
        (one("string"), {"a": object()}, "object"),
        (f"<choice>{EITHER}</choice>", {"a": False, "b": 0}, "only one of a, b"),
    ],
)
def test_a_value_that_does_not_fit_is_refused(tmp_path, members, value, words):
    with pytest.raises(ValueError, match=words):
        mapping(tmp_path, members)[1].write("{urn:t}in", value)


ZONES = st.none() | st.integers(-840, 840).map(lambda minutes: timezone(timedelta(minutes=minutes)))
SIMPLE = {
    "string": st.text(
        st.characters(min_codepoint=32, max_codepoint=0xD7FF) | st.sampled_from("\r\n\t🙂")
    ),
    "boolean": st.booleans(),
    "long": st.integers(-(2**63), 2**63 - 1),
    "decimal": st.decimals(-(10**15), 10**15, places=8),
    "double": st.floats(allow_nan=False),
    "dateTime": st.datetimes(timezones=ZONES),
    "date": st.dates(),
    "base64Binary": st.binary(),
}


def test_any_simple_value_comes_back_as_it_was(tmp_path):
    members = (f'<element name="{kind}" type="{kind}" nillable="true"/>' for kind in SIMPLE)
    contract, values = mapping(tmp_path, "".join(members))

    @given(st.fixed_dictionaries({kind: st.none() | each for kind, each in SIMPLE.items()}))
    def check(value):
        back = there_and_back(contract, values, value)
        assert {k: str(v) for k, v in back.items()} == {k: str(v) for k, v in value.items()}

    check()
