"""Tokenization of a condition with sqlglot.

sqlglot's parser is not used: its grammar differs from that of Polars, which evaluates the
condition. The tokens keep their source text, so Polars receives what the user wrote.
"""

import re
import unicodedata
from collections.abc import Collection
from itertools import pairwise

import polars as pl
import sqlglot
from sqlglot import TokenType

from isoroc.io.predicate.tokens import Code, ConditionError, Token
from isoroc.io.sql_quoting import quote_identifier

_WORDS_BY_CODE = {
    Code.BOOLEAN: "true false",
    Code.NULL: "null",
    Code.ORDERING: "< <= > >=",
    Code.ARITHMETIC: "+ - * / %",
    Code.CONCATENATION: "||",
    Code.LEFT_PAREN: "(",
    Code.RIGHT_PAREN: ")",
    Code.COMMA: ",",
    Code.AND: "and",
    Code.OR: "or",
    Code.NOT: "not",
    Code.IS: "is",
    Code.IN: "in",
    Code.BETWEEN: "between",
    Code.LIKE: "like ilike ~ rlike regexp",
    Code.CASE: "case",
    Code.END: "end",
    Code.INTERVAL: "interval",
    Code.CAST_TO: "as ::",
    Code.TIME_TYPE: "date timestamp datetime",
    Code.TEXT_TYPE: "varchar text string char",
    Code.TEXT_FUNCTION: (
        "lower upper initcap trim ltrim rtrim length char_length octet_length left right substr "
        "substring replace reverse concat starts_with ends_with strpos split_part regexp_like"
    ),
    Code.NULL_FUNCTION: "coalesce nullif ifnull",
}
_CODE_BY_WORD = {word: code for code, words in _WORDS_BY_CODE.items() for word in words.split()}
_CODE_BY_TOKEN_TYPE = {
    TokenType.STRING: Code.STRING,
    TokenType.NUMBER: Code.NUMBER,
    TokenType.EQ: Code.EQUALITY,
    TokenType.NEQ: Code.EQUALITY,
}
_NAME_TYPES = (TokenType.VAR, TokenType.IDENTIFIER)


class _PolarsTokenizer(sqlglot.Tokenizer):
    """sqlglot's tokenizer, configured for the quotes and operators of Polars' SQL."""

    IDENTIFIERS = ['"', "`"]

    # Any keyword may also be a column name, so single words are all tokenized as VAR.
    KEYWORDS = {
        **dict.fromkeys(("==", "<=>", "IS NOT DISTINCT FROM"), TokenType.EQ),
        **dict.fromkeys(("!=", "<>", "IS DISTINCT FROM"), TokenType.NEQ),
        "<=": TokenType.LTE,
        ">=": TokenType.GTE,
        "||": TokenType.DPIPE,
        "::": TokenType.DCOLON,
    }

    # PostgreSQL's E'...' and $$...$$ strings may contain an unpaired quote.
    BYTE_STRINGS = [("e'", "'"), ("E'", "'")]
    BYTE_STRING_ESCAPES = ["'", "\\"]
    HEREDOC_STRINGS = ["$"]
    HEREDOC_TAG_IS_IDENTIFIER = True
    SINGLE_TOKENS = {**sqlglot.Tokenizer.SINGLE_TOKENS, "$": TokenType.DOLLAR}


def tokenize_condition(sql: str) -> list[Token]:
    """Return the tokens of `sql` without comments. A column and its nested path are one token.

    Raises:
        PolarsError: `sql` is not a valid expression.
        ConditionError: sqlglot cannot tokenize `sql`.
    """
    sql = unicodedata.normalize("NFC", sql)
    root_names = pl.sql_expr(f"({sql}\n)").meta.root_names()  # The newline ends a line comment.
    try:
        lexemes = _PolarsTokenizer().tokenize(sql)
    except sqlglot.TokenError as error:
        raise ConditionError(str(error)) from None

    tokens: list[Token] = []
    start = 0
    while start < len(lexemes):
        stop = _find_token_stop(lexemes, start)
        first = lexemes[start]
        last = lexemes[stop - 1]
        following = lexemes[stop] if stop < len(lexemes) else None
        if _is_column(first, tokens, following, root_names):
            name = first.text + _convert_path(sql[first.end + 1 : last.end + 1])
            tokens.append(Token(Code.COLUMN, quote_identifier(name) + " ", name))
        else:
            text = sql[first.start : last.end + 1]
            code = _CODE_BY_TOKEN_TYPE.get(last.token_type)
            code = code or _CODE_BY_WORD.get(text.lower(), Code.OTHER)
            is_adjacent = following is not None and following.start == last.end + 1
            tokens.append(Token(code, text if is_adjacent else text + " "))
        start = stop
    return tokens


def _find_token_stop(lexemes: list[sqlglot.Token], start: int) -> int:
    """Return the index after the last lexeme of the token that begins at `start`.

    sqlglot splits a number such as `.5`, and a nested path such as `p.q[1]`.
    """
    if _has_sequence(lexemes, start, TokenType.DOT, TokenType.NUMBER):
        return start + 2
    last = start
    if lexemes[start].token_type in _NAME_TYPES:
        while step_length := _get_path_step_length(lexemes, last):
            last += step_length
    return last + 1


def _get_path_step_length(lexemes: list[sqlglot.Token], index: int) -> int:
    """Return the number of lexemes in a `.field` or `[1]` directly after `index`, or 0."""
    current_type = lexemes[index].token_type
    for name_type in _NAME_TYPES:
        if _has_sequence(lexemes, index, current_type, TokenType.DOT, name_type):
            return 2
    subscript = (TokenType.L_BRACKET, TokenType.NUMBER, TokenType.R_BRACKET)
    has_subscript = _has_sequence(lexemes, index, current_type, *subscript)
    if has_subscript and re.fullmatch(r"[1-9]\d*", lexemes[index + 2].text):
        return len(subscript)
    return 0


def _has_sequence(lexemes: list[sqlglot.Token], start: int, *token_types: TokenType) -> bool:
    """Return whether the lexemes from `start` have `token_types`, with no space between them."""
    sequence = lexemes[start : start + len(token_types)]
    if tuple(lexeme.token_type for lexeme in sequence) != token_types:
        return False
    return all(left.end + 1 == right.start for left, right in pairwise(sequence))


def _is_column(
    lexeme: sqlglot.Token,
    preceding: list[Token],
    following: sqlglot.Token | None,
    root_names: Collection[str],
) -> bool:
    """Return whether `lexeme` is a column, and not a function, type or date part of that name."""
    if lexeme.token_type not in _NAME_TYPES or lexeme.text not in root_names:
        return False
    if following is not None and following.token_type in (TokenType.L_PAREN, TokenType.STRING):
        return False
    if preceding and preceding[-1].code == Code.CAST_TO:
        return False
    return [token.word for token in preceding[-2:]] != ["extract", "("]


def _convert_path(sql_path: str) -> str:
    """Convert a nested path from SQL, which counts from 1, to a column name, which does from 0."""
    path = re.sub(r"\[(\d+)\]", lambda match: f"[{int(match[1]) - 1}]", sql_path)
    return path.replace('"', "")
