import hashlib
import json
import os

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from google.protobuf.message import DecodeError
from hypothesis import strategies as st
from temporalio.api.common.v1 import Payload
from temporalio.common import RawValue

from durable_labs.judge import (
    Definition,
    Failed,
    Lab,
    Mention,
    Run,
    chain,
    check,
    decode,
    event_kind,
    expect,
    fail,
    recording,
    show,
)
from durable_labs.services import payments

DRIVER = "lab405_driver.py"
# The current key is neither the first nor the last.
KEYS = {name: hashlib.sha256(name.encode()).digest() for name in ("old", "current", "clé")}
RING = {name: key.hex() for name, key in KEYS.items()}
CARD, APPROVER = "4000056655665556", "head-of-accounts"
RECEIPT = f"Charged {CARD}, approved by {APPROVER}"
NOTHING = Payload(metadata={"encoding": b"binary/null"})
TYPED = Payload(metadata={"encoding": b"binary/protobuf", "messageType": b"Card"}, data=b"\x08\x01")
UNLABELLED = Payload(data=b"written by another SDK")
RAW = Payload(metadata={"encoding": b"binary/plain"}, data=bytes(range(256)) * 40)


def plain(value: object) -> Payload:
    return Payload(metadata={"encoding": b"json/plain"}, data=json.dumps(value).encode())


def label(key_id: str) -> dict[str, bytes]:
    return {"encoding": b"binary/encrypted", "encryption-key-id": key_id.encode()}


def seal(payload: Payload, key_id: str | None = "current") -> Payload:
    if key_id is None:
        return payload
    nonce = os.urandom(12)
    data = nonce + AESGCM(KEYS[key_id]).encrypt(nonce, payload.SerializeToString(), None)
    return Payload(metadata=label(key_id), data=data)


def unseal(payload: Payload) -> Payload | None:
    try:
        cipher = AESGCM(KEYS["current"])
        return Payload.FromString(cipher.decrypt(payload.data[:12], payload.data[12:], None))
    except (InvalidTag, ValueError, DecodeError):
        return None


def value_of(payload: Payload) -> object:
    return decode(unseal(payload) or NOTHING)


async def through(lab: Lab, method: str, payloads: list[Payload]) -> list[Payload]:
    """What a new codec's `encode` or `decode` makes of these."""
    packed = [payload.SerializeToString().hex() for payload in payloads]
    sides = await lab.call(method, RING, "current", packed, driver=DRIVER)
    returned, given = ([Payload.FromString(bytes.fromhex(p)) for p in side] for side in sides)
    expect(
        len(returned) == len(payloads),
        "payload-count",
        f"`{method}` was given {len(payloads)} payloads, and returned {len(returned)}.\n"
        "Each is one argument or result, so none can be left out.",
        "Return one payload for each, in the same order.",
        at=Definition(method),
        promise=1,
    )
    expect(
        given == payloads,
        "input-changed",
        f"`{method}` changed the payloads that it was given, which the SDK may still be using.",
        "Build new payloads. Read metadata with `get`: indexing adds an entry that is missing.",
        at=Definition(method),
        also=[(Mention(r"\w+\.metadata\[.encoding"), "The metadata is indexed here.")],
        promise=1,
    )
    return returned


async def decoded(lab: Lab, payloads: list[Payload]) -> list[Payload] | str:
    """What `decode` returns, or else what it raises."""
    try:
        return await through(lab, "decode", payloads)
    except Failed as failure:
        if failure.finding.code != "function-raised":
            raise
        return failure.finding.message.partition("\n")[0]


async def expect_refusal(lab: Lab, payload: Payload, what: str) -> None:
    expect(
        isinstance(await decoded(lab, [payload]), str),
        "bad-payload-accepted",
        f"`decode` was given {what}, and raised nothing.\n"
        "The workflow would be handed something that is not its value.",
        "Let the error out. The task then fails, and is retried until a worker can read it.",
        at=Definition("decode"),
        also=[
            (Mention("except", "decode"), "Errors are caught here."),
            (Mention(r"[\w.]*keys(\[|\.get\()"), "A key is chosen here."),
        ],
        promise=4,
    )


def use_key(lab: Lab, key_id: str) -> None:
    lab.use_converter("converter", RING, key_id, driver=DRIVER)


async def start(lab: Lab, key_id: str | None = "current") -> Run:
    if key_id:
        use_key(lab, key_id)
    payment = plain({"order_id": "order-1", "card": CARD, "cents": 1999})
    run = await lab.start("PaymentWorkflow", RawValue(seal(payment, key_id)))
    await run.parked()
    return run


async def approve(run: Run, key_id: str | None = "current") -> Run:
    await run.signal("approve", RawValue(seal(plain(APPROVER), key_id)))
    await run.closed()
    return run


def expect_receipt(run: Run) -> None:
    run.require_no_failure()
    result = value_of(run.history.workflow.outputs[0])
    happened = f"Decrypted, the workflow's result is {show(result)}, not {RECEIPT!r}."
    expect(result == RECEIPT, "wrong-result", happened, "Leave the workflow as it was.", at=run)


def expect_no_plaintext(run: Run) -> None:
    for event in run.history.events:
        kind = event_kind(event)
        for secret in (CARD, APPROVER, "was declined"):
            if secret.encode() not in event.SerializeToString():
                continue
            happened = f"Event {event.event_id}, {kind.replace('_', ' ')}, shows {secret!r}."
            if kind.endswith("_failed"):
                fail(
                    "plaintext",
                    f"{happened}\nAn error's message is not a payload, so no codec sees it.",
                    "Give the converter a failure converter that moves it into one.",
                    at=Definition("make_converter"),
                )
            fail(
                "plaintext",
                f"{happened}\nA codec sees only payloads: never IDs, names or search attributes.",
                "Pass secrets only as arguments and results.",
                at=next((s for s in run.history.steps if s.event_id == event.event_id), run),
            )


@check(
    task=1,
    points=2,
    promises=[2],
    examples=[{"text": CARD}],
    given={"text": st.text(max_size=40)},
    draws=2,
)
async def test_encrypts_each_payload(lab: Lab, text: str) -> None:
    payloads = [plain(text), plain(text), NOTHING, TYPED, RAW, seal(plain(text), "old")]
    at = Definition("encode")
    # Twice, as two workers would.
    sealed = [*await through(lab, "encode", payloads), *await through(lab, "encode", payloads)]

    for original, payload in zip(payloads * 2, sealed, strict=True):
        metadata = dict(sorted(payload.metadata.items()))
        expect(
            payload != original,
            "wrong-label",
            f"`encode` returned a payload with the encoding {show(metadata.get('encoding'))} as it "
            "was given.",
            "Encrypt every payload, whatever it holds.",
            at=at,
            also=[(Mention(r"if |.* if .* else ", "encode"), "Payloads are told apart here.")],
        )
        expect(
            metadata == label("current"),
            "wrong-label",
            f"An encoded payload's metadata is {show(metadata, 130)}.\n"
            "A reader has only that to tell it whether to decrypt, and with which key.",
            "Give it the contract's two entries, and no others.",
            at=at,
        )
        expect(
            unseal(payload) == original,
            "wrong-ciphertext",
            "Read as the contract says, with the key that it names, an encoded payload does not "
            "give back the original, with its own metadata.",
            "Serialize the whole payload, encrypt it under `key_id`, and put the nonce first.",
            at=at,
        )
    expect(
        len({payload.data[:12] for payload in sealed}) == len(sealed),
        "nonce-reused",
        "Two codecs with one key encoded six payloads each, and a nonce was used twice.\n"
        "With AES-GCM, that lets an onlooker read and forge messages.",
        "Draw a random nonce for every payload.",
        at=at,
        also=[(Definition("nonce"), "`nonce` is set here.")],
    )
    await through(lab, "encode", [])


@check(task=2, points=2, promises=[1, 3, 4])
async def test_decrypts_what_was_encrypted(lab: Lab) -> None:
    payloads = [plain(CARD), NOTHING, TYPED, RAW, seal(plain(CARD))]
    returned = await through(lab, "decode", [seal(payload) for payload in payloads])
    expect(
        returned == payloads,
        "wrong-plaintext",
        "`decode` did not give back the payloads that were encrypted, with their own metadata.",
        "The decrypted bytes are a whole serialized payload. Parse them, and keep the order.",
        at=Definition("decode"),
        promise=3,
    )
    altered = seal(plain(CARD))
    altered.data = altered.data[:-1] + bytes([altered.data[-1] ^ 1])
    await expect_refusal(lab, altered, "a payload with one bit altered")
    for length in (0, 12, 20):
        cut = Payload(metadata=label("current"), data=altered.data[:length])
        await expect_refusal(lab, cut, f"a payload that was cut to {length} bytes")


@check(
    task=2,
    points=1,
    promises=[5],
    needs=[test_encrypts_each_payload, test_decrypts_what_was_encrypted],
)
async def test_leaves_no_plaintext_in_the_history(lab: Lab) -> None:
    run = await approve(await start(lab))

    expect_receipt(run)
    expect_no_plaintext(run)


@check(task=3, points=1, promises=[3])
async def test_reads_old_keys_and_plaintext(lab: Lab) -> None:
    payloads = [plain(CARD), TYPED, NOTHING, RAW]
    writers: dict[str, list[str | None]] = {
        "under an older key": ["current", "old", "clé", "old"],
        "never encrypted": [None, "current", None, None],
    }
    for what, key_ids in writers.items():
        got = await decoded(lab, list(map(seal, payloads, key_ids)))
        expect(
            got == payloads,
            "old-payload-unread",
            f"Three of four payloads were {what}.\n"
            f"{got if isinstance(got, str) else '`decode` did not return the originals.'}\n"
            "Histories are never rewritten, so runs that hold these would be stuck.",
            "Let each payload's own metadata decide whether to decrypt it, and with which key.",
            at=Definition("decode"),
        )
    got = await decoded(lab, [seal(NOTHING), TYPED])
    expect(
        got == [NOTHING, TYPED],
        "old-payload-unread",
        "`decode` did not give back an encrypted payload, followed by a protobuf that never was.",
        "Let each payload's own metadata decide whether to decrypt it, and with which key.",
        at=Definition("decode"),
    )
    data = seal(plain(CARD)).data
    for name, what in {"lost": "a key that it does not have", "old": "the wrong key"}.items():
        await expect_refusal(
            lab, Payload(metadata=label(name), data=data), f"a payload that names {what}"
        )
    expect(
        await decoded(lab, [UNLABELLED]) == [UNLABELLED],
        "old-payload-unread",
        "`decode` did not give back a payload that has no metadata, and so is not encrypted.",
        "Decrypt only what is labelled as encrypted, and return the rest as it is.",
        at=Definition("decode"),
    )


@check(
    task=3,
    points=1,
    needs=[test_leaves_no_plaintext_in_the_history, test_reads_old_keys_and_plaintext],
    examples=[{"first_key": "old"}, {"first_key": None}],
    promises=[2],
    restarts=True,
)
async def test_finishes_a_run_across_a_change_of_key(lab: Lab, first_key: str | None) -> None:
    run = await start(lab, first_key)
    use_key(lab, "current")
    await lab.worker.crash()
    await approve(run, first_key)

    for payload in run.history.activities[-1].inputs:
        expect(
            dict(payload.metadata) == label("current"),
            "stale-key",
            "The worker was given a new key, read the run's old payloads, and then wrote one "
            "that is not under the new key. The old key could never be retired.",
            "Always write with `key_id`, whatever has been read.",
            at=Definition("encode"),
        )
    expect_receipt(run)


@check(task=4, points=2, promises=[5], needs=[test_leaves_no_plaintext_in_the_history])
async def test_leaves_no_plaintext_in_failures(lab: Lab) -> None:
    lab.fail(payments.charge, payments.CardDeclined("the card was declined"))
    run = await approve(await start(lab))

    expect_no_plaintext(run)
    failure = run.history.workflow.failure
    said = [value_of(link.encoded_attributes) for link in chain(failure)] if failure else []
    expect(
        f"Card {CARD} was declined" in [it.get("message") for it in said if isinstance(it, dict)],
        "failure-lost",
        "The card was declined, but even with the key, the run's failure does not say so.",
        "Do not drop or reword errors. Have their text encoded, so that the codec encrypts it.",
        at=Definition("make_converter"),
    )


@check(task=4, points=1, promises=[3], replays=True)
async def test_replays_recorded_and_own_runs(lab: Lab) -> None:
    use_key(lab, "current")
    await lab.replay_recorded()
    await lab.replay(await approve(await start(lab)))


@recording("never_encrypted")
async def never_encrypted(lab: Lab) -> Run:
    return await approve(await start(lab, None), None)


@recording("old_key")
async def old_key(lab: Lab) -> Run:
    return await approve(await start(lab, "old"), "old")
