//! Workers: their confinement, and what happens when they misbehave or the user stops them.

use crate::support::provider::{COMPARE, HONEST};
use crate::support::{Output, World};
#[cfg(target_os = "linux")]
use crate::support::{eventually, is_running};

#[test]
fn a_worker_that_misbehaves_is_named_and_leaves_nothing() {
    let outcome = |id: &str, sum: &str| {
        format!(r#"reply outcomes '[{{"id":"{id}","logprob_sum":{sum},"token_count":1}}]';"#)
    };
    let done = r#"echo '{"reply":"done"}'"#;
    for (script, message) in [
        (
            "echo 'out of luck' >&2; exit 3",
            "baseline (old): the worker died with exit code 3\n  the end of its stderr:\n  out of luck",
        ),
        ("kill -9 $$", "it was killed (signal 9)"),
        ("sleep 600 & exit 0", "the worker died with exit code 0"),
        (
            r"printf '\033[2JLoading\n'",
            r"the provider printed `\u{1b}[2JLoading`, which is no reply",
        ),
        (&(outcome("a", "-1") + done), "no result for record `b`"),
        (&(outcome("a", "-1").repeat(2) + done), "record `a` is unasked, repeated or invalid"),
        (&(outcome("zz", "-1") + done), "record `zz` is unasked, repeated or invalid"),
        (&(outcome("a", "0.5") + done), "record `a` is unasked, repeated or invalid"),
        ("reply plan {}", "does not answer what it was asked"),
        (
            r#"reply failure '{"message":"no memory","hint":"buy some"}'"#,
            "no memory\nhint: buy some",
        ),
    ] {
        let world = World::with_provider(script);
        world.run(COMPARE).fails(2, message);
        assert!(!world.path("out").exists());
    }
    World::with_provider("sleep 600")
        .run(&format!("{COMPARE} --timeout 1"))
        .fails(2, "said nothing for 1 s");
}

#[test]
fn a_long_run_on_the_cpu_is_announced_unless_it_is_done_already() {
    let world = World::with_provider(HONEST);
    let plan = r#"reply plan '{"settings":{"workload":{"parameters":8000000000,"bytes":16000000000000,"tokens":90000}}}'"#;
    let script = world.read("bin/pairproof-provider-script").replace("reply plan '{}'", plan);
    world.write_program("bin/pairproof-provider-script", &script);
    let run =
        |flags: &str| world.run(&format!("{} {flags}", COMPARE.replace(" --out out", ""))).stderr;
    let (stderr, note) =
        (run("--threads 2"), "The subject will take roughly 5 hours on 2 CPU threads, and about");
    assert!(
        stderr.find(note).expect(&stderr) < stderr.find("Scoring").unwrap()
            && stderr.contains("--device cuda")
    );
    assert_eq!(stderr.contains("GiB are free"), cfg!(target_os = "linux"));
    assert!(
        !run("--threads 2").contains("will take") && !run("--device cuda").contains("will take")
    );
}

#[test]
#[cfg(target_os = "linux")]
fn a_gpu_worker_has_its_compilers_its_cached_kernels_and_locks() {
    let world = World::with_provider(
        r#"reached=
        cat "$CUDA_HOME/version" >/dev/null && reached+=" toolkit"
        cat "$KERNELS_CACHE/kernels--team--fast/code" >/dev/null && reached+=" kernels"
        cat "$KERNELS_CACHE/models--team--other/weights" >/dev/null && reached+=" models"
        (echo >/dev/shm/lock-$$ && rm /dev/shm/lock-$$) && reached+=" lock"
        (cp /bin/true "$TMPDIR/built" && "$TMPDIR/built") && reached+=" built"
        reply failure "{\"message\":\"[$reached $NVIDIA_API_KEY]\"}""#,
    );
    for file in ["cuda/version", "hub/kernels--team--fast/code", "hub/models--team--other/weights"]
    {
        world.write(file, "");
    }
    for (flags, reached) in [("", "[ built ]"), ("--device cuda", "[ toolkit kernels lock built ]")]
    {
        let mut command = world.pairproof(&format!("{COMPARE} {flags}"));
        command.env("CUDA_HOME", world.path("cuda")).env("HF_HUB_CACHE", world.path("hub"));
        Output::of(command.env("NVIDIA_API_KEY", "secret")).fails(2, reached);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn ctrl_c_stops_the_workers_and_what_they_started() {
    let world = World::with_provider("");
    // The argument is unique, so that the process can be found.
    let seconds = format!("600.{}", std::process::id());
    world.set_provider(&format!("sleep {seconds}"));
    let is_sleeping = || is_running(&seconds);
    let host = world.start(COMPARE);
    eventually(is_sleeping);
    world.run(COMPARE).fails(2, "out: another run is writing to it");

    world.signal(host, "INT").fails(130, "interrupted; nothing was published");
    eventually(|| !is_sleeping());
    assert!(!world.path("out").exists());
}

#[test]
#[cfg(target_os = "linux")]
fn a_worker_reaches_only_its_own_model() {
    let world = World::with_provider(HONEST);
    world.run("evaluate --keygen keys").exits(0);
    world.write("library/module", "");
    world.write("store/entry", "");
    let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let probe = format!(
        r#"cd {}; can() {{ (eval "$2") >/dev/null 2>&1 && printf '%s ' "$1"; }}
        reached=$(
            can own 'cat old/config.json'; can library 'cat library/module'; can other 'cat new/config.json'
            can key 'cat keys/private.pem'; can linked-key 'cat old/innocent'; can write 'echo >old/extra'
            can network 'exec 3<>/dev/tcp/127.0.0.1/{}'; can token 'test -n "$HF_TOKEN"'
            can store 'ls store || cat store/entry'
        )
        echo "{{\"reply\":\"failure\",\"with\":{{\"message\":\"reached [ $reached]\"}}}}""#,
        world.path("").display(),
        server.local_addr().unwrap().port()
    );
    std::os::unix::fs::symlink("../keys/private.pem", world.path("old/innocent")).unwrap();
    let unconfined =
        Output::of(world.command("bash").args(["-c", &probe]).env("HF_TOKEN", "secret"));
    assert!(
        unconfined
            .stdout
            .contains("[ own library other key linked-key write network token store ]")
    );

    // Even a folder that the worker may read does not give away what lies hidden inside it.
    world.set_provider(&probe);
    for (flags, reached) in [
        ("", "[ own ]"),
        ("--allow-read .", "[ own library ]"),
        ("--allow-read store --fresh", "[ own ]"),
    ] {
        let mut command =
            world.pairproof(&format!("{COMPARE} --signing-key keys/private.pem {flags}"));
        Output::of(command.env("HF_TOKEN", "secret")).fails(2, reached);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_worker_has_a_folder_of_its_own_and_only_the_gpus_that_it_is_given() {
    let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let world = World::with_provider(&format!(
        r#"can() {{ (eval "$2") >/dev/null 2>&1 && printf '%s ' "$1"; }}
        reached=$(
            can scratch 'echo >$TMPDIR/file'; can beside 'echo >$TMPDIR-file'; can proc 'echo name >/proc/self/comm'
            can host 'cat /proc/$PPID/environ'; can network 'exec 3<>/dev/tcp/127.0.0.1/{}'
        )
        reply failure "{{\"message\":\"[ $reached] gpus=$CUDA_VISIBLE_DEVICES in $TMPDIR\"}}""#,
        server.local_addr().unwrap().port()
    ));
    for (flags, reached) in
        [("", "[ scratch ] gpus= in "), ("--device cuda:1", "[ scratch proc ] gpus=6 in ")]
    {
        let mut command = world.pairproof(&format!("{COMPARE} {flags}"));
        let stderr =
            Output::of(command.env("CUDA_VISIBLE_DEVICES", "4,6")).fails(2, reached).stderr;
        let scratch = stderr.split(reached).nth(1).unwrap().trim();
        assert!(
            scratch.contains("pairproof-") && !std::path::Path::new(scratch).exists(),
            "{scratch}"
        );
    }
}

/// Runs `compare` as if the kernel had neither Landlock nor seccomp.
#[test]
#[cfg(target_os = "linux")]
fn a_kernel_that_cannot_confine_is_warned_of_and_recorded() {
    use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};

    let world = World::with_provider(HONEST);
    let absent =
        [libc::SYS_landlock_create_ruleset, libc::SYS_seccomp].map(|call| (call, Vec::new()));
    let (missing, arch) =
        (SeccompAction::Errno(libc::ENOSYS as u32), std::env::consts::ARCH.try_into().unwrap());
    let filter: BpfProgram = SeccompFilter::new(absent.into(), SeccompAction::Allow, missing, arch)
        .unwrap()
        .try_into()
        .unwrap();
    let run = || {
        seccompiler::apply_filter(&filter).unwrap();
        world.run(COMPARE)
    };
    let output = std::thread::scope(|scope| scope.spawn(run).join().unwrap());
    output.fails(
        0,
        "warning: The system could not keep the baseline's worker from other files (no Landlock).",
    );
    let isolation = &world.json("out/evidence/records/subject.json")["records"][0]["context"]["pairproof"]
        ["isolation"];
    assert_eq!(*isolation, serde_json::json!({"files": false, "network": false}));
    assert!(world.read("out/report.html").contains("from the network (no seccomp)"));
}
