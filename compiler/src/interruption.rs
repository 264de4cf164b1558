//! Ends a build that a signal interrupts, and leaves neither a process nor a scratch folder behind.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, Once, PoisonError};
use std::time::Duration;
use std::{fs, process, thread};

use rustix::process::{Pid, Signal, WaitOptions};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

static IS_INTERRUPTED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);
/// Whoever starts a process or makes a scratch folder holds this meanwhile. The handler takes it for good.
static SCRATCH: Mutex<Scratch> = Mutex::new(Scratch(Vec::new()));

pub struct Scratch(Vec<PathBuf>);

impl Scratch {
    pub fn add(&mut self, path: &Path) {
        self.0.retain(|earlier| earlier.exists());
        self.0.push(path.to_owned());
    }
}

/// Keeps the handler from starting. It does not return once that has.
pub fn hold_off() -> MutexGuard<'static, Scratch> {
    SCRATCH.lock().unwrap_or_else(PoisonError::into_inner)
}

/// After an interruption the C compiler's failure means nothing, and the signal must be what ends us.
pub fn yield_to_handler() {
    while IS_INTERRUPTED.load(SeqCst) {
        thread::park();
    }
}

/// Without a thread to spare, signals keep their usual effect.
pub fn handle() {
    static STARTED: Once = Once::new();
    STARTED.call_once(|| {
        let Ok(mut signals) = Signals::new::<_, i32>([]) else {
            return;
        };
        let registry = signals.handle();
        if thread::Builder::new()
            .spawn(move || signals.forever().next().map(end))
            .is_err()
        {
            return;
        }
        for signal in [SIGINT, SIGTERM, SIGHUP]
            .into_iter()
            .filter(|&signal| !is_ignored(signal))
        {
            signal_hook::flag::register(signal, IS_INTERRUPTED.clone())
                .expect("these signals can be caught");
            registry
                .add_signal(signal)
                .expect("these signals can be caught");
        }
    });
}

/// As under `nohup`. The program that `run` becomes must inherit that too.
fn is_ignored(signal: i32) -> bool {
    let mask = status_field(Path::new("/proc/self"), "SigIgn:")
        .and_then(|mask| u64::from_str_radix(&mask, 16).ok());
    mask.is_some_and(|mask| mask >> (signal - 1) & 1 == 1)
}

fn status_field(process: &Path, name: &str) -> Option<String> {
    let status = fs::read(process.join("status")).ok()?;
    String::from_utf8_lossy(&status)
        .lines()
        .find_map(|line| Some(line.strip_prefix(name)?.trim().to_owned()))
}

fn end(signal: i32) {
    let scratch = hold_off();
    // The C compiler's own children then become ours as it dies.
    let _ = rustix::process::set_child_subreaper(Some(rustix::process::getpid()));
    while let children = children()
        && !children.is_empty()
    {
        for child in children {
            let _ = rustix::process::kill_process(child, Signal::KILL);
            let _ = rustix::process::waitpid(Some(child), WaitOptions::empty());
        }
    }
    for path in &scratch.0 {
        // Another thread may be writing one last file there.
        while fs::remove_dir_all(path)
            .is_err_and(|cause| cause.kind() == std::io::ErrorKind::DirectoryNotEmpty)
        {
            thread::sleep(Duration::from_millis(1));
        }
    }
    let _ = signal_hook::low_level::emulate_default_handler(signal);
}

fn children() -> Vec<Pid> {
    let parent = process::id().to_string();
    let child = |entry: fs::DirEntry| {
        let pid = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?;
        (status_field(&entry.path(), "PPid:")? == parent).then_some(pid)
    };
    fs::read_dir("/proc")
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(child)
        .collect()
}
