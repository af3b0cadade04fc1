"""The imaginary outdoor shop that the demo's agents work for: its help centre and its tools."""

import time
from typing import Any

from langchain_core.tools import ToolException, tool

HELP_CENTRE = {
    "returns": "Unused gear can be returned within 60 days of delivery for a full refund. Keep the "
    "tags on and use the prepaid label in your account. Boots that have been worn indoors count as "
    "unused; boots that have been worn outdoors can be exchanged for another size once, within 30 "
    "days. Gas canisters, food and climbing ropes cannot be returned.",
    "refunds": "Refunds go back to the original payment method within five working days of the "
    "parcel reaching our warehouse. Gift card purchases are refunded as store credit. A refund of "
    "more than $200 needs a supervisor's approval, which usually takes under an hour. Shipping "
    "fees are refunded only when the mistake was ours.",
    "shipping": "Standard shipping takes three to five working days and is free on orders over "
    "$75. Express shipping costs $14 and arrives in two working days if ordered before 2 pm. We "
    "ship to the United States and Canada. Fuel and bear spray travel by ground only, and cannot "
    "be sent to a post office box.",
    "late-parcels": "A parcel is late once it is two working days past its promised date. For a "
    "late parcel we refund any express fee without being asked. After seven days with no scan from "
    "the carrier we treat it as lost, and send a replacement or refund the order, whichever the "
    "customer prefers.",
    "warranty": "Tents and backpacks have a lifetime warranty against faults in materials and "
    "workmanship. The warranty covers a broken tent pole, a failed zip or a leaking seam: send a "
    "photo and we post the part free. The warranty does not cover sun damage, animal damage or "
    "ordinary wear.",
    "repairs": "Our workshop repairs what the warranty does not cover. A replacement tent pole "
    "section is $12, a fabric patch $18 and a new zip $35. A repair takes about ten working days, "
    "and longer from May to August. Please clean and dry gear before sending it, or we add a $20 "
    "cleaning fee.",
    "sizing": "Hiking boots should leave a thumb's width ahead of your toes when you wear thick "
    "socks, so most people go half a size up. Backpacks are sized by torso length, measured from "
    "the base of your neck to the top of your hips: small is under 17 inches, medium 17 to 19, and "
    "large over 19.",
    "price-match": "We match the advertised price of any authorised dealer on an identical item "
    "that is in stock, up to 14 days after purchase. Send a link to the offer. Marketplace "
    "sellers, auctions, clearance sales and members-only prices are excluded, and a matched price "
    "cannot be combined with a discount code.",
    "rentals": "Tents, sleeping bags, stoves and bear canisters can be rented for three to 21 "
    "days. Book at least a week ahead in summer. We hold a deposit of half the retail price and "
    "release it once the gear has been checked. If you buy the same model within 30 days, the "
    "rental fee comes off the price.",
    "order-changes": "An order can be changed or cancelled until it is packed, usually about two "
    "hours after it is placed. After that, the delivery address can only be changed through the "
    "carrier. Pre-orders are charged when they ship, and can be cancelled at any time before then "
    "at no cost.",
    "privacy": "Support staff never ask for a password or a full card number. Order details are "
    "shared only with the account that placed the order. Customers can download or delete their "
    "data from the account page; deletion takes effect after 30 days, and receipts are kept for "
    "as long as tax law requires.",
}

_ORDERS = {
    "A-1042": {
        "items": ["Ridgeline 2 tent", "Ridgeline 2 footprint"],
        "total": 348.0,
        "shipping": "express",
        "promised": "Monday",
        "tracking_number": "PX48213377",
    },
    "A-0977": {"items": ["Alpine 65 backpack"], "total": 259.0, "status": "return received"},
}
_STOCK = {
    "Ridgeline 2 tent": {"price": 309.0, "in_stock": 14},
    "Ember 20 sleeping bag": {"price": 189.0, "in_stock": 6},
    "Pocket stove": {"price": 44.0, "in_stock": 31},
}


@tool
def get_order(order_id: str) -> dict[str, Any]:
    """Look up an order by its number, such as A-1042."""
    time.sleep(0.06)
    if order_id not in _ORDERS:
        raise ToolException(f"No order {order_id!r}. Order numbers look like A-1042.")
    return _ORDERS[order_id]


@tool
def track_parcel(tracking_number: str) -> dict[str, str]:
    """Ask the carrier where a parcel is."""
    time.sleep(0.31)
    return {"last_scan": "Reno, NV", "note": "Delayed by snow", "expected": "Thursday"}


@tool
def check_stock(product: str) -> dict[str, Any]:
    """Give a product's price in dollars and how many are in stock."""
    time.sleep(0.12)
    return _STOCK.get(product, {"in_stock": 0})


@tool
def issue_refund(order_id: str, amount: float) -> str:
    """Refund an amount in dollars to the order's payment method."""
    time.sleep(0.18)
    return f"Refunded ${amount:.2f} on order {order_id}."
