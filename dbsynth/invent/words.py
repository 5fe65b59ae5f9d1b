"""The English words that labels, titles and prose are made of."""

import re

from dbsynth.invent.templates import DIGITS, HEX, LOWER, UPPER, Pool, Template


def listed(text: str) -> tuple[str, ...]:
    return tuple(" ".join(entry.split()) for entry in text.split(","))


WORDS: dict[str, Pool] = {
    "d": DIGITS,
    "n": DIGITS[1:],
    "h": HEX,
    "l": LOWER,
    "u": UPPER,
    # Everyday work, for notes and descriptions.
    "thing": listed(
        """order, report, invoice, request, schedule, budget, draft, review, plan, estimate, contract,
        summary, delivery, shipment, design, layout, proposal, agenda, checklist, quote, record, sample,
        update, release, survey, forecast, receipt, booking, manual, label, package, form, list, note, file,
        batch, model, route, chart, guide, brief, offer, policy, permit, ticket, entry, outline, roster,
        catalogue, statement, notice, handout, diagram, template, timeline, refund, renewal, payment,
        transfer, audit, test, repair, upgrade, backup, menu, map, index, log, memo, photo, poster, script,
        sketch, slide, table, task, trial, voucher"""
    ),
    "which": listed(
        """new, final, first, second, next, latest, revised, updated, original, current, monthly, weekly,
        annual, full, short, main, spare, missing, pending, signed, printed, shared, early, late, open, draft,
        daily, local, regional, joint, formal, basic, detailed, standard, special, urgent, routine, previous,
        upcoming, extra, complete, partial, seasonal, internal, combined, corrected, attached, proposed,
        agreed, old"""
    ),
    "do": listed(
        """check, review, update, send, confirm, approve, prepare, file, print, sign, share, finish, revise,
        keep, attach, archive, compare, correct, discuss, forward, resend, return, save, submit, verify,
        collect, copy, close, reopen, record, simplify, extend, replace, track, read, publish, merge, sort,
        hold, find"""
    ),
    "done": listed(
        """checked, reviewed, updated, sent, confirmed, approved, prepared, filed, printed, signed, shared,
        finished, revised, attached, archived, corrected, discussed, forwarded, returned, saved, submitted,
        verified, collected, copied, closed, reopened, recorded, simplified, extended, replaced, published,
        received, accepted, postponed, moved, found, requested, completed, merged, sorted"""
    ),
    "who": listed(
        """the team, the customer, our supplier, the manager, the front desk, the warehouse, the reviewer,
        the office, our partner, the support team, the finance team, the editor, the planner, the courier,
        the committee, the workshop, the night shift, a colleague, the coordinator, the site lead"""
    ),
    "when": listed(
        """today, this week, this morning, this afternoon, on Monday, on Tuesday, on Wednesday, on Thursday,
        on Friday, before noon, after lunch, in the spring, in the autumn, after the meeting,
        before the deadline, during the visit, over the weekend, at short notice, ahead of schedule,
        as agreed, on time, again, early, at the end of the month, before the holidays, after the call,
        without delay, as usual, in full, overnight"""
    ),
    "how": listed(
        """ready, complete, clear, correct, fine, overdue, on hold, on track, in order, in progress,
        up to date, out of date, easy to follow, nearly done, much better, still open, under review,
        worth a look, accurate"""
    ),
    "why": listed(
        """so that nothing is missed, to avoid further delay, to keep the records in step,
        in case plans change, while the details are fresh, once the figures are in, if there is time,
        unless anyone objects, to save time later, so that work can begin, when everyone is back,
        to be on the safe side"""
    ),
    # Pictures, for titles, names of products and names of places.
    "quality": listed(
        """silent, golden, hidden, distant, bright, quiet, wild, gentle, northern, southern, eastern, western,
        silver, crimson, amber, endless, broken, secret, little, grand, early, last, lost, open, swift, bold,
        calm, clear, deep, fair, frozen, green, blue, red, high, hollow, lucky, misty, noble, pale, proud,
        rapid, restless, rising, royal, rustic, sunny, velvet, vivid, warm, wandering, ancient, brave,
        curious, electric, faithful, humble, lunar, narrow, painted, polar, simple, solar, steady, tidal,
        urban, wide, young"""
    ),
    "image": listed(
        """harbor, river, garden, summer, winter, mountain, valley, forest, island, bridge, tower, meadow,
        ocean, desert, morning, evening, journey, story, promise, shadow, mirror, lantern, compass, horizon,
        canyon, orchard, village, castle, window, letter, season, signal, voyage, echo, ember, feather,
        harvest, thunder, comet, anchor, beacon, breeze, candle, circle, cloud, coast, crown, dream, engine,
        falcon, field, flame, fountain, glacier, heart, hill, lake, legend, light, market, melody, moon, path,
        planet, prairie, rain, rhythm, road, sail, sky, song, spark, star, stone, storm, summit, sun, tide,
        trail, wave, wind, wing"""
    ),
    "tree": listed(
        """alder, ash, aspen, bay, beech, birch, bracken, briar, cedar, cherry, clover, elder, elm, fern, fir,
        fox, hazel, heather, heron, holly, ivy, juniper, larch, lark, laurel, linden, maple, mill, moss,
        myrtle, oak, olive, otter, pine, plum, poplar, raven, reed, robin, rose, rowan, sage, spruce, stone,
        swan, thorn, walnut, willow, wren, yew"""
    ),
    "land": listed(
        """bank, brook, bury, combe, crest, croft, dale, field, ford, gate, glen, grove, haven, hill, holt,
        hurst, leigh, mead, mere, mont, moor, ridge, side, stead, vale, view, well, wick, wood, worth"""
    ),
    "side": listed("North, South, East, West, New, Old, Upper, Lower, Port, Lake, Mount, Fort"),
    "road": listed("Street, Road, Avenue, Lane, Drive, Way, Court, Place, Terrace, Circle"),
    "trade": listed(
        """Trading, Logistics, Systems, Foods, Consulting, Studio, Supply, Partners, Media, Labs, Works,
        Energy, Health, Design, Motors, Textiles, Software, Travel, Capital, Engineering, Market, Press,
        Freight, Farms"""
    ),
    "form": listed("Inc., LLC, Ltd, Group, Co."),
    "style": listed(
        """classic, compact, deluxe, everyday, essential, folding, handmade, heavy, large, light, mini,
        modern, portable, premium, recycled, rugged, slim, small, smart, soft, sturdy, travel, vintage,
        studio"""
    ),
    "material": listed(
        """bamboo, brass, canvas, ceramic, copper, cork, cotton, felt, glass, granite, leather, linen, maple,
        marble, oak, rattan, rubber, silk, slate, steel, walnut, wool"""
    ),
    "goods": listed(
        """backpack, basket, bench, blanket, bottle, bowl, box, brush, chair, clock, coaster, cushion, desk,
        frame, gloves, hat, hook, jacket, jar, kettle, lamp, mat, mirror, mug, notebook, pan, pen, planter,
        plate, rack, rug, scarf, shelf, stand, stool, table, teapot, towel, tray, vase, wallet, watch"""
    ),
    "rank": listed("Senior, Junior, Lead, Assistant, Chief, Associate, Regional, Principal"),
    "area": listed(
        """Sales, Marketing, Finance, Operations, Engineering, Support, Research, Product, Design, Quality,
        Logistics, Legal, Purchasing, Training, Security, Facilities, Accounting, Production"""
    ),
    "job": listed(
        "Manager, Analyst, Specialist, Coordinator, Director, Officer, Consultant, Advisor, Planner"
    ),
    "tld": ("com", "org", "net"),
}


def _capitalised(pool: Pool) -> Pool:
    return tuple(word[0].upper() + word[1:] for word in pool)


def template(text: str) -> Template:
    """`The {Quality} {image}` as a template. A capital in a pool's name capitalises its words."""
    pools: list[Pool] = []
    for literal, name in re.findall(r"(.*?)(?:\{(\w+)\}|$)", text):
        if literal:
            pools.append((literal,))
        if name:
            pools.append(WORDS[name] if name.islower() else _capitalised(WORDS[name.lower()]))
    return tuple(pools)
