import random
import string
import uuid

import pytest

from tracekit.privacy.patterns import cards, emails, keys


@pytest.mark.parametrize(
    ("pattern", "before", "secret", "after"),
    [
        (cards, "pay with ", "4111111111111111", "."),
        (cards, "in 2024 ", "4111 1111 1111 1111", " 123 12/29"),
        (cards, "", "5555-5555-5555-4444", ""),
        (cards, "卡号", "3782 822463 10005", "。"),
        (cards, '"a\\n', "378282246310005", '"'),
        (cards, "", "30569309025904", ""),
        (cards, "", "2223003122003222", ""),
        (cards, "", "6205 5000 0000 0000 004", ""),
        (emails, "write to <", "ann.o'neil+x@mail.example.co.uk", ">."),
        (emails, "'", "josé@bücher.example", "'"),
        (emails, "?to=", "ann%40example.com", "&x=1"),
        (emails, "Hello\\n", "ann@example.com", "."),
        (keys, "use ", "q7Zp2LxV9mKd4RtY8wBn3HcJ6fGs1AeU", " here"),
    ],
)
def test_finds(pattern, before, secret, after):
    assert pattern(before + secret + after) == f"{before}[REDACTED]{after}"


def test_ids_timestamps_and_names_are_left_alone():
    rng = random.Random(1)
    texts = [
        "4111111111111112 order_4111111111111111 0.4111111111111111 94111111111111111",
        "@someone react@18.2.0 logo@2x.png a @ b.com user@localhost",
        "AbstractSingletonProxyFactoryBeanConfigurationLoader2",
        "/Users/Ann/Projects/MyApp/src/components/NavBar/index",
        "chatcmpl-B9MBs8CjcvOU2jLn4n570S5qMJKcT",
    ]
    for _ in range(500):
        nanoseconds = rng.randrange(10**18, 2 * 10**18)
        texts += [str(nanoseconds // 10**digits) for digits in (0, 3, 6, 9)]
        texts += [f"20250301{rng.randrange(10**6):06}", str(rng.getrandbits(63) | 2**62)]
        texts += [str(uuid.UUID(int=rng.getrandbits(128))), rng.randbytes(32).hex()]
        texts.append(str(rng.random()))
    assert [text for text in texts if keys(emails(cards(text))) != text] == []


def test_nearly_all_random_keys_are_found():
    rng = random.Random(1)
    tokens = ["".join(rng.choices(string.ascii_letters + string.digits, k=40)) for _ in range(1000)]
    assert sum(keys(token) == "[REDACTED]" for token in tokens) >= 980


@pytest.mark.parametrize("unit", ["a", "4", "a@", "a.", "@a.1", "4000 ", "%40"])
def test_repetitive_text_is_got_through(unit):
    """In quadratic time this would outlast the test run."""
    text = unit * (200_000 // len(unit)) + "@"
    assert keys(emails(cards(text))) == text
