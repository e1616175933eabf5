"""A followed file gives each line once, whatever is done to it and whenever the follower restarts."""

import os
import random
import shutil

import pytest

from rejoinder.adapters.log_files import LogFile, Position


class Log:
    def __init__(self, folder, longest=100):
        self.path, self.warnings, self.longest, self.ticks = folder / "app.log", [], longest, 0
        self.path.touch()
        self.follower = LogFile(self.path, Position(), longest, self.warnings.append)

    def write(self, data, path=None):
        with (path := path or self.path).open("ab") as file:
            file.write(data)
        self.touch(path)

    def touch(self, path):
        self.ticks += 1
        os.utime(path, (self.ticks, self.ticks))  # the file system's clock is too coarse for a test's pace

    def restart(self):
        self.follower.close()
        self.follower = LogFile(self.path, self.follower.position, self.longest, self.warnings.append)

    def read(self):
        return [line.text for lines in iter(self.follower.read, []) for line in lines]

    def rotate(self, copying):
        for number in range(len(list(self.path.parent.iterdir())) - 1, 0, -1):
            self.path.with_name(f"app.log.{number}").rename(self.path.with_name(f"app.log.{number + 1}"))
        if copying:
            self.touch(shutil.copy(self.path, self.path.with_name("app.log.1")))
        else:
            self.path.rename(self.path.with_name("app.log.1"))
        self.path.write_bytes(b"")


@pytest.fixture
def log(tmp_path):
    log = Log(tmp_path)
    yield log
    log.follower.close()


def test_a_line_waits_for_its_break(log):
    log.write(b"\xef\xbb\xbfone\r\n\n  \ntw")
    assert log.read() == [b"one"]
    log.write(b"o\n")
    assert log.read() == [b"two"]


def test_a_long_line_is_cut_and_says_its_size(log):
    log.write(b"x" * 5000 + b"\nnext\n")
    assert [(len(line.text), line.offset, line.size) for line in log.follower.read()] == [(102, 0, 5001), (4, 5001, 5)]


def test_a_writer_may_go_on_in_the_rotated_file(log):
    log.write(b"one\n")
    assert log.read() == [b"one"]
    log.rotate(copying=False)
    assert log.read() == []
    log.write(b"two\nthree", log.path.with_name("app.log.1"))
    log.write(b"four\n")
    assert log.read() == [b"two", b"three", b"four"]


def test_a_file_that_an_editor_saved_is_not_read_again(log):
    log.write(b"one\n")
    log.read()
    log.write(b"one\ntwo\n", log.path.with_name("draft"))
    log.path.with_name("draft").replace(log.path)
    assert log.read() == [b"two"]


def test_a_file_that_was_overwritten_is_read_afresh_with_a_warning(log):
    log.write(b"one\n")
    log.read()
    log.path.write_bytes(b"longer than before\n")
    assert (log.read(), len(log.warnings)) == ([b"longer than before"], 1)


def test_other_logs_beside_it_are_left_alone(log):
    log.write(b"one\n")
    log.read()
    log.path.rename(log.path.with_name("app-2026-03-01.log"))
    for name in ("app-errors.log", "app.log.2.gz", "app.log.lock"):
        log.write(b"not ours\n", log.path.with_name(name))
    log.write(b"two\n")
    log.restart()
    assert log.read() == [b"two"]


def test_skipping_to_the_end_keeps_a_line_that_is_being_written(log):
    log.write(b"old\n" * 100 + b"ne")
    log.follower.begin(at_end=True)
    log.write(b"w\n")
    assert log.read() == [b"new"]


@pytest.mark.parametrize("copying", [False, True], ids=["renaming", "copying"])
def test_every_line_comes_once_through_rotations_and_restarts(tmp_path, copying):
    for seed in range(100):
        (folder := tmp_path / str(seed)).mkdir()
        log, chance, written = Log(folder), random.Random(seed), [b"first"]
        log.write(b"before the first start\n")
        log.rotate(copying)
        log.write(b"first\n")
        log.follower.begin(at_end=False)
        read = []
        for _ in range(40):
            step = chance.choice(["write", "write", "write", "read", "restart", "rotate"])
            if step == "write":
                written.append(b"line %d" % len(written))
                log.write(written[-1] + b"\n")
            elif step == "read":
                read += log.read()
            elif step == "restart":
                log.restart()
            else:
                log.rotate(copying)
        assert (read + log.read(), log.warnings) == (written, []), seed
        log.follower.close()
