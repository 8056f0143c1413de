//! The attach protocol. A tool makes the file `.attach_pid<pid>` and sends SIGQUIT; from then on the VM serves one
//! request for each connection to the socket `.java_pid<pid>`, for its own user only.

use std::fs::{self, Permissions};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tenure_options::flags::Flag;
use tenure_options::warn;
use tenure_runtime::{Result, Thread, throw, vm};

use super::{SHARED_FOLDER, commands, hprof, own_user, publish, reports};
use crate::{agents, management, threads};

const NAME: &str = "Attach Listener";
const LONGEST_REQUEST: u64 = 16 * 1024;
/// A tool that stalls for longer is dropped, so that others get their turn.
const PATIENCE: Duration = Duration::from_secs(10);
const RETRY_PERIOD: Duration = Duration::from_millis(100);
const WRONG_VERSION: i32 = 101;

static LISTENER: Mutex<Option<Arc<UnixListener>>> = Mutex::new(None);

fn is_trusted(user: libc::uid_t) -> bool {
    user == own_user() || user == 0
}

/// Starts listening, if a tool has asked for that. Otherwise the signal was for a thread dump.
pub(crate) fn answer_signal() -> bool {
    let trigger = format!(".attach_pid{}", std::process::id());
    let is_in = |folder: &str| Path::new(folder).join(&trigger).symlink_metadata().is_ok_and(|it| is_trusted(it.uid()));
    if vm().options.flags.disable_attach_mechanism || !(is_in(".") || is_in(SHARED_FOLDER)) {
        return false;
    }
    // A cleaner of old files may have removed an earlier socket, so each request makes a new one.
    let started = listen().map(Arc::new).and_then(|listener| {
        if let Some(earlier) = LISTENER.lock().replace(Arc::clone(&listener)) {
            // SAFETY: the descriptor is open. This makes its thread's `accept` fail.
            unsafe { libc::shutdown(earlier.as_raw_fd(), libc::SHUT_RDWR) };
        }
        Thread::spawn(NAME, threads::default_stack_size(), move || serve(&listener))
    });
    if let Err(error) = started {
        warn!("Tenure warning: tools cannot attach: {error}");
    }
    true
}

fn listen() -> io::Result<UnixListener> {
    let path = PathBuf::from(format!("{SHARED_FOLDER}/.java_pid{}", std::process::id()));
    let unready = path.with_added_extension("tmp");
    publish(&path, || {
        let _usually_absent = fs::remove_file(&unready);
        let listener = UnixListener::bind(&unready)?;
        fs::set_permissions(&unready, Permissions::from_mode(0o600))?;
        fs::rename(&unready, &path).map(|()| listener)
    })
}

fn peer_user(stream: &UnixStream) -> Option<libc::uid_t> {
    let (mut peer, mut size) = (libc::ucred { pid: 0, uid: 0, gid: 0 }, size_of::<libc::ucred>() as libc::socklen_t);
    // SAFETY: the option fills in a `ucred`.
    let status = unsafe {
        libc::getsockopt(stream.as_raw_fd(), libc::SOL_SOCKET, libc::SO_PEERCRED, (&raw mut peer).cast(), &mut size)
    };
    (status == 0).then_some(peer.uid)
}

fn serve(listener: &UnixListener) {
    for stream in listener.incoming() {
        match stream {
            Ok(stream) if peer_user(&stream).is_some_and(is_trusted) => _ = converse(stream),
            Ok(_) => {}
            Err(error) if error.raw_os_error() == Some(libc::EINVAL) => return,
            // A process that has run out of descriptors is one that a tool will be asked about.
            Err(_) => std::thread::sleep(RETRY_PERIOD),
        }
    }
}

fn converse(mut stream: UnixStream) -> io::Result<()> {
    stream.set_read_timeout(Some(PATIENCE))?;
    stream.set_write_timeout(Some(PATIENCE))?;
    let words = BufReader::new((&stream).take(LONGEST_REQUEST)).split(0).take(5);
    let words = words.map(|word| Ok(String::from_utf8_lossy(&word?).into_owned())).collect::<io::Result<Vec<_>>>()?;
    let (status, text) = match &words.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        &["1", command, first, second, third] => perform(command, [first, second, third]),
        _ => (WRONG_VERSION, String::new()),
    };
    write!(stream, "{status}\n{text}")
}

fn perform(command: &str, arguments: [&str; 3]) -> (i32, String) {
    let reply = threads::serve_request(NAME, |thread| match run(thread, command, arguments) {
        Ok(text) => (0, text),
        Err(_) => (-1, thread.take_exception().map(|it| thread.describe_exception(it) + "\n").unwrap_or_default()),
    });
    reply.unwrap_or_else(|| (-1, "The VM is out of memory\n".into()))
}

fn run(thread: &mut Thread, command: &str, arguments: [&str; 3]) -> Result<String> {
    match (command, arguments) {
        ("jcmd", [line, ..]) => commands::execute(thread, line),
        ("threaddump" | "datadump", [options, ..]) => management::thread_dump(thread, options.contains('l')),
        ("inspectheap", [which, "", _]) => Ok(reports::class_histogram(thread, which == "-all")),
        ("inspectheap", [which, file, _]) => match fs::write(file, reports::class_histogram(thread, which == "-all")) {
            Ok(()) => Ok(format!("Heap inspection file created: {file}\n")),
            Err(error) => throw!(thread, IllegalArgument, "{file}: {error}"),
        },
        ("dumpheap", [file, which, ""]) => Ok(hprof::dump_and_report(thread, file.as_ref(), which != "-all", false)),
        ("dumpheap", _) => throw!(thread, UnsupportedOperation, "Tenure does not compress heap dumps; leave out gz="),
        ("properties", _) => reports::properties(thread, "serializePropertiesToByteArray"),
        ("agentProperties", _) => reports::properties(thread, "serializeAgentPropertiesToByteArray"),
        ("printflag", [name, ..]) => Ok(match Flag::named(name) {
            Some(flag) => format!("-XX:{}\n", flag.spelling(&vm().options.flags)),
            None => format!("no such flag '{name}'\n"),
        }),
        ("setflag", [name, ..]) => throw!(thread, IllegalArgument, "flag '{name}' cannot be changed"),
        ("load", ["instrument", _, agent]) => agents::start_attached(thread, agent).map(|()| "return code: 0\n".into()),
        ("load", [library, ..]) => throw!(thread, UnsupportedOperation, "{library} needs JVM TI, which Tenure lacks"),
        _ => throw!(thread, IllegalArgument, "Operation {command} not recognized!"),
    }
}
