"""The packages ask no more of a system than Ubuntu 22.04 and Rocky 9 have, neither of which is run here."""

import re
from pathlib import Path

import pytest
from harness.fresh_site import LAYERS, checked
from harness.packages import package
from harness.sandbox import PROJECT

pytestmark = pytest.mark.sandbox  # which keeps two release builds from running at once

NAMES = ["gatehouse", "gatehouse-mail", "gatehouse-logins", "gatehouse-quota"]
GLIBC = {"libc.so.6", "libm.so.6", "libpthread.so.0", "ld-linux-x86-64.so.2", "ld-linux-aarch64.so.1"}
ON_EVERY_SYSTEM = GLIBC | {"libz.so.1", "libcurl.so.4", "libssl.so.3", "libcrypto.so.3", "libssh.so.4", "libacl.so.1"}
ON_EVERY_SYSTEM |= {"libarchive.so.13"}
# The newest version of a symbol that both have. Red Hat's libcurl has none at all.
NEWEST = {"GLIBC": (2, 34), "OPENSSL": (3, 0, 0), "LIBSSH": (4, 8, 1), "ZLIB": (1, 2, 9), "ACL": (1, 2)}
SINCE_CURL_7_76 = re.compile(r"curl_(easy_(next)?header|easy_ssls|ws_|url_strerror|global_trace|multi_(get_|waitfds))")
LAST_IN_CURL_7_76 = {"CURLOPT": 308, "CURLINFO": 60}


def unpacked(name, folder):
    checked(["dpkg-deb", "--extract", package(name, ".deb"), folder])
    return [path for path in folder.rglob("*") if path.is_file() and path.read_bytes().startswith(b"\x7fELF")]


def faults_of(file, carried):
    headers = checked(["objdump", "--private-headers", file])
    faults = set(re.findall(r"NEEDED +(\S+)", headers)) - ON_EVERY_SYSTEM - carried
    for library, versions in re.findall(r"required from (\S+):\n((?: +0x.*\n?)+)", headers):
        for version in re.findall(r"(?m)\S+$", versions) if library not in carried else []:
            family, number = re.fullmatch(r"(.*?)_?([\d._]*)", version).groups()
            if family not in NEWEST or tuple(map(int, re.findall(r"\d+", number))) > NEWEST[family]:
                faults.add(version)
    return faults | set(
        filter(
            SINCE_CURL_7_76.match,
            checked(["nm", "--dynamic", "--undefined-only", "--without-symbol-versions", file]).split(),
        )
    )


@pytest.mark.parametrize("name", NAMES)
def test_every_program_and_library_needs_only_what_the_oldest_systems_have(name, tmp_path):
    files = unpacked(name, tmp_path)
    carried = {path.name for path in files if path.parent.name == "gatehouse"}
    assert name in {path.name for path in files} and bool(carried) == (name == "gatehouse")
    assert {path.name: faults for path in files if (faults := faults_of(path, carried))} == {}


def test_that_check_refuses_debians_own_curl():
    assert {"CURL_OPENSSL_4", "curl_easy_header"} <= faults_of("/usr/bin/curl", set())


def test_every_curl_option_is_in_curl_7_76():
    roots = [Path("/"), LAYERS.parent / "roots/builder"]
    header = next(path for root in roots for path in root.glob("usr/include/*/curl/curl.h")).read_text()
    numbers = dict(
        re.findall(r"\((CURLOPT_\w+),\s*\w+,\s*(\d+)", header)
        + re.findall(r"(CURLINFO_\w+)\s[^,]*?=\s*\w+\s*\+ (\d+)", header)
    )
    sources = [
        file for folder in ("base", "notify", "agent", "slurm", "server") for file in (PROJECT / folder).rglob("*.c")
    ]
    used = {name for file in sources for name in re.findall(r"\bCURL(?:OPT|INFO)_\w+", file.read_text())}

    def is_too_new(name):
        return int(numbers[name]) > LAST_IN_CURL_7_76[name.split("_")[0]]

    assert len(used) > 20 and is_too_new("CURLOPT_PROTOCOLS_STR")
    assert list(filter(is_too_new, used)) == []


@pytest.mark.parametrize("name", NAMES)
def test_both_kinds_of_package_hold_the_same_files_and_need_no_slurm(name, tmp_path):
    unpacked(name, tmp_path)
    rpm, deb = package(name, ".rpm"), package(name, ".deb")
    listed = [line.split() for line in checked(["rpm", "-qp", "--dump", rpm]).splitlines() if line.startswith("/")]
    assert {words[0]: int(words[1]) for words in listed if words[4].startswith("010")} == {
        f"/{path.relative_to(tmp_path)}": path.stat().st_size for path in tmp_path.rglob("*") if path.is_file()
    }
    needs = checked(["rpm", "-qp", "--requires", rpm]) + checked(["dpkg-deb", "--field", deb, "Depends", "Recommends"])
    assert "libc.so.6" in needs and not re.search(r"slurm|h2o|sodium|sqlite|CURL_OPENSSL", needs)
    assert name == "gatehouse" or not re.search(r"ssl|ssh|ldap", needs)


def test_the_notice_names_every_carried_library(tmp_path):
    unpacked("gatehouse", tmp_path)
    notice, docs = (PROJECT / "NOTICE").read_text(), tmp_path / "usr/share/doc/gatehouse"
    linked = re.findall(r"\b(lib[\w-]+)\.a\b", (PROJECT / "CMakeLists.txt").read_text())
    names = {name.removesuffix("-extensions") for name in linked}
    names |= {path.name.split(".")[0] for path in tmp_path.glob("usr/lib/gatehouse/*.so.*")}
    assert len(names) > 15
    assert [name for name in names if name not in notice or not (docs / f"carried/{name}.copyright").exists()] == []


@pytest.mark.slow
def test_rpmlint_has_no_error_without_a_reason():
    checked(["bash", "-c", "source scripts/lib/install.sh; install_packages rpmlint"], cwd=PROJECT)
    report = checked(
        ["rpmlint", "--rpmlintrc", PROJECT / "packaging/rpmlintrc", *(package(name, ".rpm") for name in NAMES)]
    )
    assert "4 packages" in report and ": E: " not in report
