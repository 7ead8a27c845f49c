"""A store for large values, such as S3."""

from dataclasses import dataclass, field

from durable_labs.services.operation import ServiceError, operation


class NoSuchBlob(ServiceError):
    """Nothing is stored under that key."""


@dataclass
class Bucket:
    texts: dict[str, str] = field(default_factory=dict)


@operation
def put(bucket: Bucket, key: str, text: str) -> None:
    """Store the text, in place of any other under this key."""
    bucket.texts[key] = text


@operation
def get(bucket: Bucket, key: str) -> str:
    if key not in bucket.texts:
        raise NoSuchBlob(key)
    return bucket.texts[key]
