//! Runs the lines given to `--command` and `--fence`. Messages never quote them, since they often
//! hold a password.

use std::ffi::OsStr;
use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Child, ChildStdout, Command, Stdio};

use anyhow::{Context, Result, ensure};

use super::Worker;

/// Bash drops the status of the subshell in `<(…)` and `echo $(…)`. So a subshell in which a command
/// fails signals the main shell, and `exit 3` counts as such a command.
const NOTICE_SUBSHELLS: &str = r#"
trap '((BASH_SUBSHELL == 0)) || kill -USR1 $$' ERR
trap 'builtin exit 1' USR1
exit() { local status=${1-$?}; (builtin exit "$status"); builtin exit "$status"; }
"#;

/// Gives the command's output to `read`, and fails unless the command then succeeds.
pub fn read_output(
    line: &OsStr,
    worker: &Worker,
    read: impl FnOnce(ChildStdout) -> Result<()>,
) -> Result<()> {
    let mut child = start(line, Stdio::piped(), worker)?;
    let outcome = read(child.stdout.take().expect("the output is piped"));
    if outcome.is_err() {
        worker.end_children();
    }
    outcome.and(wait("--command", child, worker))
}

pub fn run_fence(line: &OsStr, worker: &Worker) -> Result<()> {
    wait("--fence", start(line, io::stderr().into(), worker)?, worker)
}

/// Plain `sh` would report success for an export that fails ahead of a `|` or a `;`.
fn start(line: &OsStr, output: Stdio, worker: &Worker) -> Result<Child> {
    let mut shell = Command::new("bash");
    let script = [OsStr::new(NOTICE_SUBSHELLS), line].join(OsStr::new(""));
    shell.args(["-e", "-E", "-o", "pipefail", "-c"]).arg(script);
    shell.stdin(Stdio::null()).stdout(output).process_group(0);
    worker.adopt(|| shell.spawn().context("cannot run bash"))
}

fn wait(option: &str, mut child: Child, worker: &Worker) -> Result<()> {
    let status = child.wait()?;
    worker.forget_children();
    ensure!(status.success(), "{option} failed with {status}");
    Ok(())
}
