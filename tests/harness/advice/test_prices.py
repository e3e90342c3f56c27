import contextlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from flopwise.advice import money
from flopwise.advice.prices import Price, parse_budget, price_list
from flopwise.advice.sheet import MAX_BYTES
from flopwise.errors import InputError

SEEDED = settings(derandomize=True, deadline=None, max_examples=150, database=None)


@pytest.fixture(scope="module")
def quoted(tmp_path_factory):
    def read(contents, encoding="utf-8"):
        path = tmp_path_factory.getbasetemp() / "quotes.csv"
        path.write_bytes(contents if isinstance(contents, bytes) else contents.encode(encoding))
        prices = price_list(path).items()
        return {name: (p.amount, p.currency) for name, p in prices if p.source == "quote"}

    return read


def test_only_published_prices_are_known():
    prices = price_list(None)
    assert prices["RTX 4090"] == Price(1599, "USD", "launch")
    assert "H100 SXM" not in prices


@pytest.mark.parametrize(
    ("contents", "currency"),
    [
        ("gpu,price\nRTX 4090,1849.50\nH100 SXM,27500\n", "USD"),
        ("RTX 4090,1849.5\nH100 SXM,27500", "USD"),
        ('Card,Price\r\nGeForce RTX 4090,"$1,849.50"\r\nH100 SXM,"$27,500"\r\n', "USD"),
        ("\ufeffKarte;Preis\nGeForce RTX 4090;1.849,50 €\nH100 SXM;27.500 €\n", "EUR"),
        ("RTX 4090;1849,50 €\nH100 SXM;27500,00 €\n", "EUR"),
        ("sep=;\nGPU;Prix (EUR)\nRTX 4090;1\u202f849,50\nH100 SXM;27\u00a0500,-\n", "EUR"),
        ("GPU\tCost\nRTX 4090\tCHF 1'849.50\nH100 SXM\tCHF 27’500\n", "CHF"),
        ("GPU;Price;Currency\nRTX 4090;1849,5;GBP\nH100 SXM;2,75E+04;GBP\n", "GBP"),
        ("GPU,Price\nRTX 4090,1849.500\nH100 SXM,27500.000\n", "USD"),
        ("#,Card,Units,Rate,Amount\n1,RTX 4090,4,1849.5,7398\n2,H100 SXM,1,27500,27500", "USD"),
        ("Card,Quote no.,EUR\nRTX 4090,20451,1849.5\nH100 SXM,20452,27500", "EUR"),
        ("Prices in EUR;\nCard;Price\nConsumer;cards\nRTX 4090;1849,5\nH100 SXM;27500", "EUR"),
        ("Card;Price (TRY)\nRTX 4090;1849,5\nH100 SXM;27500\nB200; $-   ", "TRY"),
        ("GPU,Price (CAD)\nRTX 4090,$1849.50\nH100 SXM,$27500\n", "CAD"),
        (
            "Quotes for 2026;;;;\n;;;;\nShop;Model;Qty;Unit price;Total price\n"
            "Alpha;RTX 4090;2;1849,50;3699,00\nBeta;H100 SXM;1;27500;27500\n;Total;;;31199\n",
            "USD",
        ),
        (
            "GPU,Price\nL40S,on request\nRTX 4090,1999\nRTX 4090,1849.5\nB200,\nH100 SXM,27500",
            "USD",
        ),
        ("Item,Price,Date\nRack,900,1.2.26\nRTX 4090,1849.5,1.2.26\nH100 SXM,27500,1.2.26", "USD"),
    ],
)
def test_quotes_as_spreadsheets_save_them(quoted, contents, currency):
    assert quoted(contents) == {"RTX 4090": (1849.5, currency), "H100 SXM": (27500, currency)}


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-8-sig"])
def test_the_euro_sign_in_each_encoding(quoted, encoding):
    assert quoted("Gerät;Preis\nRTX 4090;1.849 €\n", encoding) == {"RTX 4090": (1849, "EUR")}


def test_quotes_replace_launch_prices_and_currencies_never_mix(tmp_path, capsys):
    path = tmp_path / "quotes.csv"
    path.write_text("RTX 4090,2100\n")
    prices = price_list(path)
    assert (prices["RTX 4090"].amount, prices["RTX 5090"].source) == (2100, "launch")
    assert "taken as US dollars" in capsys.readouterr().err
    path.write_text("RTX 4090,2100 EUR\n")
    assert price_list(path) == {"RTX 4090": Price(2100, "EUR", "quote")}
    assert "launch prices in dollars are left out" in capsys.readouterr().err


def test_a_row_that_is_no_known_card_is_never_dropped_silently(quoted, capsys):
    prices = quoted("GPU,Price\nRTX 4O9O,1800\nGeForce RTX 5070 Ti,749\nRTX 5090,2500\n")
    assert prices == {"RTX 5070 Ti": (749, "USD"), "RTX 5090": (2500, "USD")}
    notes = capsys.readouterr().err
    assert "line 2: 'RTX 4O9O'" in notes
    assert "line 3: 'GeForce RTX 5070 Ti' is not in the catalogue" in notes


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        ("GPU,Price\nRTX 4090,$1,849.50\n", "line 2: .*more columns than titles"),
        ("RTX 4090,$1,849\n", "could be in column 2 and column 3"),
        ("GPU;Net price;Gross price\nRTX 4090;1000;1190\n", "'Net price' and 'Gross price'"),
        ("GPU;Price\nRTX 4090;1849 €\nRTX 5090;$2500\n", r"line 3: .*mixes \$ and EUR"),
        ("Card,Price,Notes\nH100 SXM,$27,500\n", "line 2: .*reads as 27"),
        ("Card,Qty,Total price\nRTX 5090,4,9996\n", "line 2: .*may be for several cards"),
        ("Card,Price\n4x RTX 5090,9996\n", "line 2: .*may be for several cards"),
        ("Card;Prix (k€)\nH100 SXM;275\n", "in thousands"),
        ("Card,Price per month\nH100 SXM,1800\n", "is a rent"),
        ("Card,Price,Currency\nRTX 4090,8900,KES\nRTX 5090,2500,USD\n", "mixes KES and USD"),
        ("GPU;Price\nRTX 4090;-1849\n", "line 2: .*not an amount"),
        ("GPU;Price\nRTX 4090;0\n", "line 2: .*reads as 0"),
        ("GPU;Price\nRTX 4090;1.84.9\n", "line 2: .*make no number"),
        ("GPU;Price\nRTX 4090;NaN\n", "line 2: .*not an amount"),
        ("GPU;Price\nH100;27500\n", "line 2: 'H100' could be H100 PCIe or H100 SXM"),
        ("GPU;Price\nRTX 4090;\n", "no card has a price"),
        ("GPU;Price\n", "no row has a card and a price"),
        ("", "empty"),
        (b"PK\x03\x04", "save the sheet as CSV"),
        (b"x" * (MAX_BYTES + 1), "over the limit"),
    ],
    ids=lambda value: repr(value[:30]),
)
def test_bad_quotes_name_the_cause(quoted, contents, cause):
    with pytest.raises(InputError, match=cause):
        quoted(contents)


@SEEDED
@given(
    cents=st.integers(100, 10**10),
    marks=st.sampled_from([",.", ".,", " ,", "'.", "\u00a0,"]),
    grouped=st.booleans(),
    form=st.sampled_from(["{}", "${}", "{} €", "EUR {}", "£ {}"]),
)
def test_an_amount_reads_back_in_any_convention(cents, marks, grouped, form):
    text = format(cents / 100, ",.2f" if grouped else ".2f").translate(str.maketrans(",.", marks))
    assert money.value(money.written(form.format(text))) == cents / 100


@SEEDED
@given(st.lists(st.sampled_from([*',;\t\n"$€.19 -#e', "RTX 4090", "H100", "price", "599"])))
def test_any_text_gives_sound_prices_or_a_plain_error(quoted, pieces):
    with contextlib.suppress(InputError):
        assert all(amount >= 50 for amount, _ in quoted("".join(pieces)).values())


@pytest.mark.parametrize("text", ["8000", "$8,000", "8k", "8 000 USD", "8e3"])
def test_budgets(text):
    assert parse_budget(text, price_list(None)) == 8000


@pytest.mark.parametrize("text", ["0", "-5", "nan", "lots", "8000 €"])
def test_bad_budgets(text):
    with pytest.raises(InputError, match="cannot use the budget"):
        parse_budget(text, price_list(None))
