import contextlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

from flopwise.base.errors import InputError
from flopwise.cli import app
from flopwise.hardware.cards import catalogue
from flopwise.inputs import money
from flopwise.inputs.prices import Price, parse_amount, parse_rate, price_list
from flopwise.inputs.tables import MAX_BYTES

SEEDED = settings(derandomize=True, deadline=None, max_examples=150, database=None)


@pytest.fixture(scope="module")
def quoted(tmp_path_factory):
    def read(contents, encoding="utf-8", column=None):
        path = tmp_path_factory.getbasetemp() / "quotes.csv"
        path.write_bytes(contents if isinstance(contents, bytes) else contents.encode(encoding))
        prices = price_list(path, column)
        found = {name: prices[name] for name in catalogue() if name in prices}
        return {name: (p.amount, p.currency) for name, p in found.items() if p.source == "quote"}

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
        ("GPU;Price;Currency\nRTX 4090;1849,5;USD\nH100 SXM;2,75E+04;USD\n", "USD"),
        ("GPU,Price\nRTX 4090,1849.500\nH100 SXM,27500.000\n", "USD"),
        ("#,Card,Units,Rate,Amount\n1,RTX 4090,4,1849.5,7398\n2,H100 SXM,1,27500,27500", "USD"),
        ("Card,Quote no.,EUR\nRTX 4090,20451,1849.5\nH100 SXM,20452,27500", "EUR"),
        ("Prices in EUR;\nCard;Price €\nConsumer;cards\nRTX 4090;1849,5\nH100 SXM;27500", "EUR"),
        ("Card,Price,Price per GB\nRTX 4090,$1849.5,$77\nH100 SXM,$27500,$344\n", "USD"),
        ("Card,Net,Shipping cost\nRTX 4090,1849.5,60\nH100 SXM,27500,250\n", "USD"),
        ("Cards to try\nCard,Price\nRTX 4090,1849.5\nH100 SXM,27500\n", "USD"),
        ("Card,Price\nInno3D GeForce RTX 4090 X3 OC,$1849.5\nH100 SXM,$27500\n", "USD"),
        ("Card,Price\nINNO3D RTX 4090 iChill X3,$1849.5\nH100 SXM,$27500\n", "USD"),
        ("Card,Offer price\nMSI RTX 4090 Ventus 3X,1849.5\nH100 SXM,27500\n", "USD"),
        ("Replaces,Card,Price\nRTX 3090,RTX 4090,1849.5\nT4,H100 SXM,27500\n", "USD"),
        ("Card;Price\nRTX 4090;1849,50\nH100 SXM;27500,00\n;29349,50\n", "USD"),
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


@pytest.mark.parametrize(
    ("row", "note"),
    [
        ("RTX 5090 backplate,89,", "is not in the catalogue"),
        ("H100 SXM 3-year warranty,1900,", "is not in the catalogue"),
        ("NVIDIA H100 80GB HBM3 support contract,1900,", "is not in the catalogue"),
        ("Gaming PC RTX 4090,3900,", "is not in the catalogue"),
        ("H100 94GB,24000,", "is not in the catalogue"),
        ("H100-20C,5000,", "is not in the catalogue"),
        ("GeForce RTX 4070 Ti,749,", "is not in the catalogue"),
        ("RTX 4O9O,1800,", "is not in the catalogue"),
        ("GeForce GT 610,35,", "reads as 35"),
        ("Radeon RX 9070,650 €,", "mixes"),
        ("RTX 5090,1999,Sold out", "it is sold out"),
        ("RTX 4090,out of stock,", "it is sold out"),
        ("RTX 5090,1999,No", "it is sold out"),
        ("RTX 5090,1999,0", "it is sold out"),
        ("H100 SXM,2100,per month", "it is a rent"),
        ("H100,on request,", "it has no price"),
        ("B200,,", "it has no price"),
    ],
)
def test_a_row_is_passed_over_with_a_note(quoted, capsys, row, note):
    prices = quoted(f"Item,Price,Stock\nRTX 5090,$2499,yes\n{row}\nH100 SXM,$27500,yes\n")
    assert prices == {"RTX 5090": (2499, "USD"), "H100 SXM": (27500, "USD")}
    told = " ".join(capsys.readouterr().err.split())
    assert f"line 3: {row.split(',')[0]!r}" in told
    assert "passed over" in told
    assert note in told


def test_a_buyer_s_sheet_in_german(quoted):
    sheet = (
        "Pos.;Händler;Artikel;Menge;Einzelpreis netto;Gesamtpreis netto;Lieferzeit\n"
        "1;A;Zotac GeForce RTX 5090 32GB GDDR7;8;2.300,00 €;18.400,00 €;2 Wochen\n"
        "2;B;PNY RTX PRO 6000 Blackwell Max-Q 96GB;2;7.000,00 €;14.000,00 €;auf Anfrage\n"
        "3;B;NVIDIA L40S 48GB PCIe;2;6.400,00 €;12.800,00 €;1 Woche\n"
        "4;A;Server, 2x EPYC (für 8x RTX 5090);1;900,00 €;900,00 €;1 Woche\n;;;;;;\n"
    )
    assert quoted(sheet, "cp1252") == {
        "RTX 5090": (2300, "EUR"),
        "RTX PRO 6000 Max-Q": (7000, "EUR"),
        "L40S": (6400, "EUR"),
    }


@pytest.mark.parametrize(
    "contents",
    [
        "Card,Memory,Price\nRTX 3060,8 GB,230\nRTX 3060,12 GB,299\nH100 SXM,94 GB,30000\n",
        "Card,VRAM (GB),Price\nRTX 3060,8,230\nRTX 3060 12GB,12,299\n",
        "Card,Price,Sold out\nRTX 3060,230,TRUE\nRTX 3060,299,FALSE\n",
        'Card,Price,Note\nRTX 3060,299,"in stock, sold out at Scan"\nRTX 3060,310,\n',
        "Card,Price,Note\nRTX 3060,299,not sold out; 24 months warranty\nRTX 3060,310,\n",
    ],
)
def test_other_columns_say_which_row_is_the_card_on_sale(quoted, contents):
    assert quoted(contents) == {"RTX 3060": (299, "USD")}


def test_watts_beside_a_price_are_not_its_last_digits(quoted):
    assert quoted("Card,Price,TDP\nRTX 4070,599,200\n") == {"RTX 4070": (599, "USD")}


@pytest.mark.parametrize(
    ("contents", "column"),
    [
        ("Card,Net,Gross\nRTX 5090,2499,2974\n", "net"),
        ("Card,Shop A,Shop B\nRTX 5090,2600,2499\n", "Shop B"),
        ("Card,List price,Offer price\nRTX 5090,2900,2499\n", "Offer price"),
        ("Card,Newegg,Cable price\nRTX 5090,2499,60\n", "2"),
        ("Card,Newegg\nRTX 5090,2499\n", "Newegg"),
        ("RTX 5090,32,2499\n", "3"),
        ("Card,Number of cards,Price\nRTX 5090,4,2499\n", "Price"),
    ],
)
def test_the_user_can_name_the_column_where_it_is_ambiguous(quoted, contents, column):
    with pytest.raises(InputError, match="--price-column"):
        quoted(contents)
    assert quoted(contents, column=column) == {"RTX 5090": (2499, "USD")}


@pytest.mark.parametrize(
    ("contents", "column", "cause"),
    [
        ("Card,Net\nRTX 5090,2499\n", "Gross", "titled Gross. It could be in 'Net'"),
        ("Card,Net\nRTX 5090,2499\n", "9", "titled 9"),
        ("Card,Net\n5090,2499\n", "1", "titled 1"),
        ("Card,Price per month\nH100 SXM,1800\n", "2", "is a rent"),
        ("B200,$55,000\n", "2", r"may be \$55,000"),
    ],
)
def test_a_named_column_must_hold_prices(quoted, contents, column, cause):
    with pytest.raises(InputError, match=cause):
        quoted(contents, column=column)


@pytest.mark.parametrize("command", ["advise", "compare", "report"])
def test_each_command_with_prices_takes_their_column(command, h100_file, tmp_path):
    (tmp_path / "quotes.csv").write_text("Card,Net,Gross\nH100 SXM,27500,32725\n")
    own = {"advise": [], "compare": [h100_file], "report": [tmp_path / "missing.json"]}[command]
    options = ["--prices", tmp_path / "quotes.csv", "--price-column", "Gross"]
    result = CliRunner().invoke(app, [command, *map(str, (*own, *options))])
    assert "Quotes: H100 SXM $32,725." in result.stderr


def test_a_column_needs_a_file():
    with pytest.raises(InputError, match="needs --prices"):
        price_list(None, "Net")


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        ("GPU,Price\nRTX 4090,$1,849.50\n", r"line 2: .*may be \$1,849.50"),
        ("Card,Price,Note\nRTX 5090,1999,new\nB200,$55,000\n", r"line 3: .*may be \$55,000"),
        ("Card,Price,Note\nB200,55,500\n", "line 2: .*may be 55,500"),
        ("Card,Number of cards,Price\nRTX 5090,4,9996\n", "line 2: .*may be for several cards"),
        ("Card,Price\nRTX 5090 (4 pcs),9996\n", "line 2: .*may be for several cards"),
        ("RTX 5090,4x,9996\n", "line 1: .*may be for several cards"),
        ("Card,TDP\nRTX 5090,575\n", "line 1: no one column is titled as the price"),
        ("Card,Price per GB\nH100 SXM,344\n", "line 1: no one column is titled as the price"),
        ("Card,Price\nRTX 5090 anti-sag stand,59\n", "line 2: .*may not be the card"),
        ("Card,Price\nL40S,7000\nL40S care pack,900\n", "line 3: .*may not be the card"),
        ("Card,Price,GB\nT4,900,16\nCard,GB,Price\nB200,180,40000", "line 3: .*other titles"),
        ("Prices in EUR\nCard;Price\nRTX 4090;1849\n", r"line 1: .*`Price \(EUR\)`"),
        ("Card;Price\nRTX 4090;$1849\nAll prices in CAD\n", r"line 3: .*`Price \(CAD\)`"),
        ("RTX 4090,$1,849\n", "could be in column 2 and column 3"),
        ("GPU;Net price;Gross price\nRTX 4090;1000;1190\n", "'Net price' and 'Gross price'"),
        ("GPU;Price\nRTX 4090;1849 €\nRTX 5090;$2500\n", r"line 3: .*mixes \$ and EUR"),
        ("Card,Price,Notes\nH100 SXM,$27,500\n", r"line 2: .*may be \$27,500"),
        ("Card,Qty,Total price\nRTX 5090,4,9996\n", "line 2: .*may be for several cards"),
        ("Card,Price\n4x RTX 5090,9996\n", "line 2: .*may be for several cards"),
        ("Card;Prix (k€)\nH100 SXM;275\n", "in thousands"),
        ("Card,Price per month\nH100 SXM,1800\n", "could be in 'Price per month'"),
        ("Card,Price,Currency\nRTX 4090,8900,KES\nRTX 5090,2500,USD\n", "line 2: this names KES"),
        ("GPU;Price\nRTX 4090;-1849\nT4;900", "line 2: .*not an amount"),
        ("GPU;Price\nRTX 4090;0\n", "line 2: .*reads as 0"),
        ("GPU;Price\nRTX 4090;1.84.9\n", "line 2: .*not an amount"),
        ("GPU;Price\nRTX 4090;NaN\n", "no row has a card and a price"),
        ("GPU;Price\nH100;27500\n", "line 2: 'H100' could be H100 PCIe or H100 SXM"),
        ("GPU;Price;GB\nRTX 4090;;24\n", "no card has a price"),
        ("GPU;Price;Stock\nRTX 4090;1849;sold out\n", "no card has a price"),
        ("GPU;Price\n", "no row has a card and a price"),
        ("", "empty"),
        (b"PK\x03\x04", "save the sheet as CSV"),
        (b"x" * (MAX_BYTES + 1), "larger than the limit"),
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
    assert money.value(form.format(text)) == cents / 100


@SEEDED
@given(st.lists(st.sampled_from([*',;\t\n"$€.19 -#e', "RTX 4090", "H100", "price", "599"])))
def test_any_text_gives_sound_prices_or_a_plain_error(quoted, pieces):
    with contextlib.suppress(InputError):
        assert all(amount >= 50 for amount, _ in quoted("".join(pieces)).values())


@pytest.mark.parametrize("text", ["8000", "$8,000", "8k", "8 000 USD", "8e3"])
def test_budgets(text):
    assert parse_amount(text, "--budget", "USD") == 8000


@pytest.mark.parametrize("text", ["0.305", "0,305", "0,305 €", "EUR 0.305"])
def test_a_rate_has_no_thousands(text):
    assert parse_rate(text, "--electricity", "EUR") == 0.305


@pytest.mark.parametrize("text", ["0", "-5", "nan", "lots", "8000 €"])
def test_bad_budgets(text):
    with pytest.raises(InputError, match="cannot use --budget"):
        parse_amount(text, "--budget", "USD")
