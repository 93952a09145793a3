"""Users' text as C identifiers and comments."""

import re
import unicodedata
from collections.abc import Iterable

from acl_gen.dsl.dtypes import DType

_WORDS = """
alignas alignof and and_eq asm auto bitand bitor bool break case catch char class compl concept const
consteval constexpr constinit continue decltype default delete do double else enum explicit export extern
false float for friend goto if inline int long mutable namespace new noexcept not not_eq nullptr operator or
or_eq private protected public register requires restrict return short signed sizeof static struct switch
template this throw true try typedef typeid typename typeof union unsigned using virtual void volatile while
xor xor_eq assert complex errno imaginary linux main memcpy memset offsetof stderr stdin stdout unix i386 I
constant generic global half kernel local pipe quad read_only read_write uchar uint ulong uniform ushort
write_only abs add_sat all any barrier ceil clamp clz copysign dot fabs floor fma fmax fmin isinf isnan mad
max min mul_hi rint rotate round select shuffle shuffle2 signbit sqrt sub_sat trunc upsample ceilf fabsf
floorf fmaf rintf roundf sqrtf truncf floor_div floor_mod index_min index_max
math_errhandling noreturn typeof_unqual vec_step
"""
_RESERVED = frozenset(_WORDS.split())
_RESERVED_FORMS = re.compile(
    r"""[A-Z][A-Z0-9_]+                                    # macros
      | \w+_t | \w+_index | \w+_[usf](8|16|32|64)(x\d+|_x\d)?  # types, intrinsics and inline helpers
      | (u?(char|short|int|long)|half|float|double|bool)\d+
      | [LMP]_\w+ | (PRI|SCN)\w+ | (sa|si|sigev)_\w+ | st_[acm]time  # libc's macros in small letters
      | (acl|cl|cles|as|convert|get|simde|vload|vstore)_\w+ | v(load|store)\d+ | CL\w+
      | (co|static|dynamic|reinterpret|const|thread)_(await|return|yield|cast|assert|local)""",
    re.VERBOSE,
)
# A file with one of these names would hide the system's header from every source that is built with -I.
_HEADERS = """
alloca arm_acle arm_bf16 arm_fp16 arm_neon assert complex ctype dlfcn emmintrin endian errno fcntl
features fenv float immintrin inttypes iso646 limits locale malloc math memory mm_malloc mmintrin
pthread sched semaphore setjmp signal stdalign stdarg stdatomic stdbool stddef stdint stdio stdlib
stdnoreturn string strings tgmath threads time uchar unistd wchar wctype xmmintrin
"""
SYSTEM_HEADERS = frozenset(_HEADERS.split())


def sanitize(text: str) -> str:
    """ASCII letters, digits and single underscores, starting with a letter. It may be a keyword."""
    letters = "".join(c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))
    spelled = "".join(c if c.isascii() else f"u{ord(c):x}" for c in letters)
    name = re.sub(r"[^A-Za-z0-9]+", "_", spelled).strip("_")[:100]
    return name if name[:1].isalpha() else f"x{name}"


def identifier(text: str) -> str:
    """A name for a variable, a parameter or a field that is valid in C, C++ and OpenCL C."""
    name = sanitize(text)
    if name in _RESERVED or _RESERVED_FORMS.fullmatch(name):
        return f"my_{name}_" if _RESERVED_FORMS.fullmatch(f"{name}_") else f"{name}_"
    return name


def element_type(dtype: DType) -> str:
    """As a caller sees it: an f16 is given as its bits."""
    return {"f16": "uint16_t", "f32": "float", "f64": "double"}.get(dtype.name, f"{dtype.numpy}_t")


def comment(text: str) -> str:
    """Text that cannot end a block comment, open one, splice a line or form a trigraph."""
    printable = "".join(c if c == "\n" or c.isprintable() else " " for c in text)
    spaced = re.sub(r"(?<=\*)(?=/)|(?<=/)(?=\*)|(?<=\?)(?=\?)", " ", printable)
    return re.sub(r"\\[ ]*$", "\u2216", spaced, flags=re.MULTILINE)


class Namer:
    """Gives each text an identifier of its own."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self.taken = set(taken)
        self._given: dict[str, str] = {}

    def __getitem__(self, text: str) -> str:
        if text not in self._given:
            self._given[text] = self.fresh(text)
        return self._given[text]

    def fresh(self, text: str) -> str:
        name, count = identifier(text), 1
        while name in self.taken:
            count += 1
            name = identifier(f"{sanitize(text)}_{count}")
        self.taken.add(name)
        return name
