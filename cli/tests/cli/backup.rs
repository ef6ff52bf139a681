//! `save` and `restore`.

use std::fs::{self, File};
use std::io::Write;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;

use rustix::process::Signal;

use crate::tool::{Tool, lines, stat};
use testkit::{Family, Server, Talk, wait_until};

/// A server whose filter `key` takes several chunks, and holds the items from 0 to 10,000.
fn filled(family: Family) -> (Server, Tool) {
    let server = Server::start();
    let mut con = server.connect();
    con.check(&family.reserve("key", 3_000_000), "OK");
    con.add_all(family, "key", 0..10_000);
    let tool = Tool::on(&server);
    (server, tool)
}

/// The documented format, written out independently of the tool.
fn backup_file(family: Family, chunks: &[(u64, Vec<u8>)]) -> Vec<u8> {
    let mut file = format!("IRONBLM1{family}").into_bytes();
    for (cursor, bytes) in chunks {
        file.extend([cursor.to_le_bytes(), (bytes.len() as u64).to_le_bytes()].concat());
        file.extend(bytes);
    }
    file.extend([0; 8]);
    file.extend(crc32fast::hash(&file).to_le_bytes());
    file
}

fn chunks(server: &Server, family: Family) -> Vec<(u64, Vec<u8>)> {
    let (mut con, mut cursor) = (server.connect(), 0);
    let next = || {
        let chunk: (u64, Vec<u8>) = con.ask(&format!("{family}.SCANDUMP key {cursor}"));
        cursor = chunk.0;
        (cursor != 0).then_some(chunk)
    };
    std::iter::from_fn(next).collect()
}

#[test]
fn a_backup_has_the_documented_format_and_restores_without_guarding() {
    for family in Family::ALL {
        let (server, tool) = filled(family);
        let mut con = server.connect();
        tool.pipe(lines(0..10_000), "rebuild key --frozen").succeeds("");
        tool.run("save key backup").succeeds("saved key");
        assert!(tool.read("backup") == backup_file(family, &chunks(&server, family)));

        tool.run("restore copy backup").succeeds("does not guard until it is rebuilt");
        con.assert_holds(family, "copy", 0..10_000);
        assert_eq!(stat(&mut con, family, "copy", "guard"), "off");
        assert_eq!(stat(&mut con, family, "key", "guard"), "on");
        con.check("TTL copy", "-1");
        con.check("DBSIZE", "2");
    }
}

#[test]
fn a_restored_window_still_expires_when_idle() {
    let server = Server::start();
    let (tool, mut con) = (Tool::on(&server), server.connect());
    con.check("BF.INSERT key WINDOW 3600 EX 7200 ITEMS a", "[1]");
    tool.run("save key backup").succeeds("");
    tool.run("restore copy backup").succeeds("");
    assert!((7000..=7200).contains(&con.ask::<i64>("TTL copy")));
    con.check("BF.EXISTS copy a", "1");
}

#[test]
fn a_key_is_replaced_only_when_asked() {
    let (server, tool) = filled(Family::Bloom);
    let mut con = server.connect();
    tool.run("save key backup").succeeds("");
    con.check("CF.ADD other item", "1");
    tool.run("restore other backup").fails("other exists; pass --replace");
    con.check("CF.CARD other", "1");
    tool.run("restore other backup --replace").succeeds("restored other");
    con.assert_holds(Family::Bloom, "other", 0..10_000);
}

#[test]
fn a_damaged_backup_changes_nothing() {
    let (server, tool) = filled(Family::Cuckoo);
    let (mut con, chunks) = (server.connect(), chunks(&server, Family::Cuckoo));
    let good = backup_file(Family::Cuckoo, &chunks);
    let flipped = |at: usize| {
        let mut file = good.clone();
        file[at] ^= 0x40;
        file
    };
    let before = con.digest();
    for (file, cause) in [
        (Vec::new(), "not written by `ironbloom-cli save`"),
        (flipped(0), "not written by"),
        (flipped(25), "a chunk claims"),
        (flipped(good.len() / 2), "cannot restore"),
        (flipped(good.len() - 1), "the checksum is wrong"),
        (good[..good.len() / 2].to_vec(), "it ends too soon"),
        (good[..good.len() - 12].to_vec(), "it ends too soon"),
        ([&good[..], b"x"].concat(), "it goes on after its end"),
        (backup_file(Family::Cuckoo, &chunks[..2]), "does not hold a whole filter"),
        (backup_file(Family::Cuckoo, &[]), "holds no filter"),
        (backup_file(Family::Bloom, &chunks), "cannot restore"),
    ] {
        tool.write("damaged", file);
        tool.run("restore key damaged --replace").fails(cause);
        assert_eq!(con.digest(), before, "after `{cause}`");
    }
}

#[test]
fn a_restore_in_progress_is_invisible_and_leaves_nothing_behind() {
    let (server, tool) = filled(Family::Bloom);
    let (mut con, pipe) = (server.connect(), tool.dir().join("pipe"));
    let file = backup_file(Family::Bloom, &chunks(&server, Family::Bloom));
    let (start, rest) = file.split_at(file.len() / 2);
    assert!(Command::new("mkfifo").arg(&pipe).status().expect("mkfifo runs").success());
    let half_way = |key: &str| {
        let restore = tool.start(&format!("restore {key} pipe"));
        let mut writer = File::options().write(true).open(&pipe).expect("the pipe opens");
        writer.write_all(start).expect("the tool reads");
        let (mut con, mut scratch) = (server.connect(), Vec::<String>::new());
        wait_until("it has begun", || {
            scratch = con.ask(&format!("KEYS {key}?*"));
            !scratch.is_empty()
        });
        assert!(con.ask::<i64>(&format!("TTL {}", scratch[0])) > 0);
        con.check(&format!("EXISTS {key}"), "0");
        (restore, writer)
    };

    let (restore, mut writer) = half_way("raced");
    con.check("SET raced first EX 1000", "OK");
    writer.write_all(rest).expect("the tool reads");
    drop(writer);
    restore.finish().fails("raced exists");
    assert!(con.ask::<i64>("TTL raced") > 0);
    con.check("DBSIZE", "2");

    let (restore, _writer) = half_way("killed");
    assert_eq!(restore.signal(Signal::KILL).status, None);
    con.check("EXISTS killed", "0");
}

#[test]
fn a_failed_save_keeps_the_earlier_backup() {
    let (server, tool) = filled(Family::Bloom);
    tool.write("backup", "earlier");
    tool.run("save missing backup").fails("there is no filter missing");
    tool.run("save key -").exits(2, "not standard input or output");
    tool.run("save key .").fails("not a regular file");
    tool.run("save key nowhere/backup").fails("cannot save key");
    server.connect().check("ACL SETUSER default -bf.scandump", "OK");
    tool.run("save key backup").fails("NOPERM");
    assert_eq!(tool.read("backup"), b"earlier");
    assert_eq!(fs::read_dir(tool.dir()).expect("it is readable").count(), 1);
}

#[test]
fn a_busy_filter_is_saved_through_a_copy() {
    let (server, tool) = filled(Family::Cuckoo);
    assert_saves_while_busy(&tool, || server.connect(), "key");
    server.connect().check("DBSIZE", "2");
}

/// `key` is a cuckoo filter of several chunks, with the items from 0 to 10,000.
pub fn assert_saves_while_busy<C: Talk>(tool: &Tool, connect: impl Fn() -> C + Sync, key: &str) {
    let is_done = AtomicBool::new(false);
    let saves = thread::scope(|scope| {
        scope.spawn(|| {
            let mut con = connect();
            for number in (10_000..).take_while(|_| !is_done.load(Relaxed)) {
                con.add_all(Family::Cuckoo, key, [number]);
            }
        });
        let saves = scope.spawn(|| {
            wait_until("a save meets a write", || {
                let save = tool.run(&format!("save {key} backup"));
                save.succeeds("saved");
                save.log.contains("is busy")
            });
        });
        let saves = saves.join();
        is_done.store(true, Relaxed);
        saves
    });
    saves.expect("every save succeeds");
    tool.run(&format!("restore {key}:restored backup")).succeeds("");
    connect().assert_holds(Family::Cuckoo, &format!("{key}:restored"), 0..10_000);
}
