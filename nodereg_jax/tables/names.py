"""What a column's name says about it."""

import functools
import re

IDS = ("id", "node_id", "nodeid", "node", "vertex", "vertex_id")
LABELS = ("label", "class", "target", "y", "category")
SOURCES = (
  "source", "src", "from", "source_id", "from_id", "sender", "node_1", "node1", "id_1", "id1", "u",
)  # fmt: skip
TARGETS = (
  "target", "dst", "to", "target_id", "to_id", "receiver", "node_2", "node2", "id_2", "id2", "v",
  "dest", "destination",
)  # fmt: skip
WEIGHTS = ("weight", "weights", "edge_weight", "w")
TYPES = (
  "edge_type", "edgetype", "etype", "relation", "relation_type", "relationship",
  "relationship_type", "rel", "rel_type", "predicate", "interaction", "link_type", "type", "_type",
  ":type", "kind",
)  # fmt: skip

# Words that turn the name of an edge's first end into that of its second.
_END_PAIRS = {
  ("source", "target"), ("source", "dest"), ("source", "destination"), ("src", "dst"),
  ("src", "dest"), ("src", "tgt"), ("src", "trg"), ("from", "to"), ("start", "end"),
  ("head", "tail"), ("subject", "object"), ("sender", "receiver"), ("sender", "recipient"),
  ("origin", "destination"), ("origin", "dest"), ("orig", "dest"), ("citing", "cited"),
  ("follower", "followee"), ("parent", "child"), ("left", "right"), ("row", "col"), ("u", "v"),
  ("i", "j"), ("a", "b"), ("1", "2"), ("0", "1"),
}  # fmt: skip
_ID_WORDS = {"id", "ids", "uid", "uuid", "guid", "key", "idx", "index", "identifier"}
_NO_NOUNS = (
  _ID_WORDS
  | {"node", "vertex", "name", "no", "number", "column", "level", "new"}
  | {word for pair in _END_PAIRS for word in pair}
)
# What an end may have, but is not.
_ATTRIBUTES = {
  "date", "time", "timestamp", "year", "at", "type", "kind", "label", "class", "port", "weight",
  "score", "feature", "feat", "x", "y", "lat", "lon", "amount", "count", "balance", "value",
}  # fmt: skip
# One node's place towards another of its own kind.
ROLES = {
  "friend", "follow", "followed", "following", "neighbor", "neighbour", "manager", "boss",
  "supervisor", "report", "mentor", "partner", "spouse", "contact", "peer", "colleague", "coauthor",
  "other", "related", "linked", "similar", "cite", "referrer", "referred", "payer", "payee",
  "caller", "callee", "rater", "ratee", "trustor", "trustee", "counterparty", "next", "previous",
}  # fmt: skip
# Nouns that mean the same kind of node as each other.
_PEOPLE = {"user", "person", "people", "member", "employee"}
# Things that graphs commonly join to a different thing.
ENTITIES = _PEOPLE | {
  "account", "actor", "address", "album", "article", "artist", "author", "book", "business", "card",
  "category", "city", "client", "club", "company", "conference", "course", "customer", "device",
  "director", "disease", "doctor", "document", "drug", "event", "film", "game", "gene", "genre",
  "group", "hospital", "institution", "ip", "item", "journal", "keyword", "merchant", "movie",
  "order", "organization", "page", "paper", "patient", "phone", "player", "post", "product",
  "project", "protein", "provider", "repo", "restaurant", "review", "school", "shop", "song",
  "store", "student", "supplier", "tag", "team", "term", "topic", "track", "transaction", "vendor",
  "venue", "video", "word",
}  # fmt: skip
_CODE_WORDS = {
  "code", "zip", "zipcode", "postcode", "postalcode", "plz", "cep", "pincode", "fips", "naics",
  "sic", "mcc", "icd", "sku", "isbn", "ean", "upc", "phone", "telephone", "ssn", "pmid", "userid",
  "nodeid", "postal",
}  # fmt: skip
_COUNT_WORDS = {"n", "num", "count", "total", "lines", "of", "has", "is", "per", "on", "by"}


def name_key(name: object) -> str:
  """Column names match whatever their letter case, spaces, hyphens and underscores."""
  return re.sub(r"[\s_-]+", "_", str(name).strip().casefold())


@functools.lru_cache(2**15)  # A wide table's names are each asked about many times.
def words(name: str) -> list[str]:
  """`txId1` has the words tx, id and 1."""
  return re.findall(r"[^\W\d_]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())


def noun(name: str) -> str:
  """The thing that a name speaks of: `paper` for `citing_paper_id`, and nothing for `src_id`."""
  found = [word for word in words(name) if word not in _NO_NOUNS and not word.isdigit()]
  glued = [word[:-2] if word.endswith("id") and word[:-2] in ENTITIES else word for word in found]
  return " ".join(re.sub(r"(?<=..[^s])s$", "", re.sub(r"(?<=[^v])ies$", "y", w)) for w in glued)


def are_synonyms(first: str, second: str) -> bool:
  return first == second or {first, second} <= _PEOPLE


def are_ends(first: str, second: str) -> bool:
  """Whether the names differ as `src_id` and `dst_id`, or `protein1` and `protein2`, do."""
  left, right = words(first), words(second)
  if len(left) != len(right) or _ATTRIBUTES.intersection(left) or left in (["a"], ["0"], ["1"]):
    return False
  differing = [pair for pair in zip(left, right, strict=True) if pair[0] != pair[1]]
  return len(differing) == 1 and differing[0] in _END_PAIRS


def is_id_like(name: str) -> bool:
  """`user_idx` is an id, but `price_idx` is a measure."""
  parts = words(name)
  if not parts or parts[-1] not in _ID_WORDS or _COUNT_WORDS.intersection(parts):
    return False
  return parts[-1] not in ("idx", "index") or noun(name) in ("", *ENTITIES)


def is_serial_like(name: str) -> bool:
  """`order_number` may be an id or a count. Its values have to tell."""
  last = "".join(words(name)[-1:])
  return last in ("no", "nr", "number") or (last.endswith("id") and last[:-2] in ENTITIES)


def is_code_like(name: str) -> bool:
  parts = [word for word in words(name) if word not in ("no", "number") and not word.isdigit()]
  is_named_so = bool(parts) and parts[-1] in _CODE_WORDS
  return is_id_like(name) or (is_named_so and not _COUNT_WORDS.intersection(parts))


def is_unnamed(name: str) -> bool:
  return bool(re.fullmatch(r"column \d+|Unnamed: \d+|\.\.\.\d+", name))
