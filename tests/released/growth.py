"""Finds the changes to an OpenAPI document that would break a client of the earlier one."""

# A keyword that is not named here or in `Growth.schema` must stay as it was.
_WORDS = {"title", "description", "examples", "additionalProperties", "properties", "required"}
_FLOORS = {"minimum", "exclusiveMinimum", "minLength", "minItems"}
_CEILINGS = {"maximum", "exclusiveMaximum", "maxLength", "maxItems"}
_NESTED = {"items", "propertyNames"}


def breaks(old, new):
    """In words. A request may get wider, and an answer may gain members and values of an enum."""
    requests, answers = Growth(old, new, sent=True), Growth(old, new, sent=False)
    for path, methods in old["paths"].items():
        for method, before in methods.items():
            where, after = f"{method.upper()} {path}", new["paths"].get(path, {}).get(method)
            if after is None or after["operationId"] != before["operationId"]:
                yield f"{where} is gone or renamed"
                continue
            yield from requests.schema(_parameters(before), _parameters(after), where)
            bodies = before.get("requestBody", {}), after.get("requestBody", {})
            if bodies[1].get("required") and not bodies[0].get("required"):
                yield f"{where} needs a body"
            yield from requests.content(*bodies, where)
            for status, answer in before["responses"].items():
                if status in after["responses"]:
                    yield from answers.content(
                        answer, after["responses"][status], f"{where} {status}"
                    )
                else:
                    yield f"{where} {status} is gone"
    for name in old["components"]["schemas"].keys() - new["components"]["schemas"].keys():
        yield f"The schema {name}, a class in generated clients, is gone"


def _parameters(operation):
    """As the schema of one object."""
    named = {f"{each['in']} {each['name']}": each for each in operation.get("parameters", ())}
    return {
        "properties": {name: each["schema"] for name, each in named.items()},
        "required": [name for name, each in named.items() if each.get("required")],
    }


class Growth:
    """Compares what a client sends, or what it gets."""

    def __init__(self, old, new, *, sent):
        self.documents, self.sent = (old, new), sent

    def content(self, old, new, where):
        for media_type, before in old.get("content", {}).items():
            if (after := new.get("content", {}).get(media_type)) is not None:
                yield from self.schema(before.get("schema", {}), after.get("schema", {}), where)
            else:
                yield f"{where}: {media_type} is gone"

    def schema(self, old, new, where):
        olds, news = map(_alternatives, self.documents, (old, new))
        if len(olds) == len(news) == 1:
            yield from self.alternative(olds[0], news[0], where)
            return
        # Each form that was sent must still be taken, and each that is answered must be known.
        found = [[list(self.alternative(a, b, where)) for b in news] for a in olds]
        for faults in found if self.sent else zip(*found, strict=True):
            yield from min(faults, key=len)

    def alternative(self, old, new, where):
        yield from self.members(old, new, where)
        condition = new.get("if", {})
        is_met = set(condition.get("required", ())) <= set(old.get("required", ()))
        if self.sent and condition.keys() == {"required"} and is_met and "if" not in old:
            # All that could be sent before meets the condition, so `else` asks nothing of it.
            new = {word: value for word, value in new.items() if word not in ("if", "else")}
        for word in sorted((old.keys() | new.keys()) - _WORDS):
            before, after = old.get(word), new.get(word)
            if word in _NESTED:
                yield from self.schema(before or {}, after or {}, f"{where}[]")
            elif before != after and not self.allows(word, before, after):
                yield f"{where}: {word} was {before}, and is {after}"

    def members(self, old, new, where):
        for name, before in old.get("properties", {}).items():
            if name in new.get("properties", {}):
                yield from self.schema(before, new["properties"][name], f"{where}.{name}")
            else:
                yield f"{where}.{name} is gone"
        before, after = (set(each.get("required", ())) for each in (old, new))
        for name in sorted(after - before if self.sent else before - after):
            yield f"{where}.{name} is {'required' if self.sent else 'not always there'}"
        before, after = (each.get("additionalProperties", True) for each in (old, new))
        if isinstance(before, dict) and isinstance(after, dict):
            yield from self.schema(before, after, f"{where}.*")
        elif self.sent and before is not False and after is not True:
            yield f"{where} takes fewer names"

    def allows(self, word, before, after):
        if word == "enum" and before and after:
            return set(before) <= set(after)
        wide, narrow = (after, before) if self.sent else (before, after)
        if word == "default" or wide is None or narrow is None:
            return wide is None and (word != "default" or not self.sent)
        return (word in _FLOORS and wide < narrow) or (word in _CEILINGS and wide > narrow)


def _alternatives(document, schema):
    """The forms that a schema allows, with references followed."""
    rest = {word: value for word, value in schema.items() if word not in ("$ref", "anyOf")}
    if "$ref" in schema:
        forms = [document["components"]["schemas"][schema["$ref"].rpartition("/")[2]]]
    elif "anyOf" in schema:
        forms = schema["anyOf"]
    else:
        return [schema]
    return [each | rest for form in forms for each in _alternatives(document, form)]
