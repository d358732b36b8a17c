//! Starting each side's container, watching it, and leaving none behind.

use std::cell::RefCell;
use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

use pairproof_canon::files::Root;
use pairproof_canon::{Context, Error, ErrorKind, Event, Observer, Result, error};
use pairproof_evidence::native::{FILE_LIMIT, SIDECARS, SideFiles};
use pairproof_evidence::{Side, Sides};

use super::job::{self, Errand, Inspection, Job, Message};
use super::mounts::mount;
use super::{Containers, Engine, overlap};
use crate::placing::open_up;
use crate::process::{Polled, Process};
use crate::{Bundle, Device, Tally};

/// What one side's container is started with.
#[derive(Debug)]
pub struct Launch<'a> {
    /// What the worker is to do.
    pub errand: Errand,
    /// The schedule's bytes, for scoring.
    pub schedule: &'a [u8],
    /// The model's folder or file.
    pub artifact: &'a Path,
    /// How long the container may run.
    pub deadline: Deadline,
    /// For scoring, the outcomes known so far. New batches are added to the tally.
    pub tally: Option<RefCell<Tally<'a>>>,
}

/// How long a container may run.
#[derive(Clone, Copy, Debug)]
pub struct Deadline {
    /// The time limit.
    pub after: Duration,
    /// The hint to show if the limit is exceeded.
    pub hint: &'static str,
}

/// What a container left. None of it has been checked.
#[derive(Debug)]
pub struct Finished {
    /// What the worker found, if its errand was to inspect.
    pub inspection: Option<Inspection>,
    folder: tempfile::TempDir,
}

impl Finished {
    /// The six sidecars, if the worker left them as regular files and nothing else.
    pub fn sidecars(&self) -> Result<SideFiles<Vec<u8>>> {
        let output = Root::open(&self.folder.path().join("output"))?;
        let sidecars = SIDECARS.try_map(|name| output.read(&name.parse()?, FILE_LIMIT))?;
        output.walk(SIDECARS.into_array().len()).within("the worker's output").map(|_| sidecars)
    }
}

impl Containers {
    /// Runs both sides, at once if their devices allow. When one fails, the other is stopped.
    pub fn run(
        &self,
        launches: &Sides<Launch<'_>>,
        observer: &dyn Observer,
    ) -> Result<Sides<Finished>> {
        let (mut running, mut finished) =
            (Vec::<Running<'_>>::new(), Sides::<Option<Finished>>::default());
        let mut waiting = vec![Side::Subject, Side::Baseline];
        while !waiting.is_empty() || !running.is_empty() {
            observer.proceed()?;
            if let Some(side) = waiting.pop_if(|_| running.is_empty() || overlap(&self.sides)) {
                running.push(self.start(side, &launches[side]).within(side)?);
                continue;
            }
            running.rotate_left(1);
            let side = running[0].side;
            if running[0].advance(&launches[side], observer).within(side)? {
                let Running { inspection, folder, .. } = running.remove(0);
                *finished.get_mut(side) = Some(Finished { inspection, folder });
            }
        }
        finished.both().ok_or_else(|| error!("a side did not run"))
    }

    fn start(&self, side: Side, launch: &Launch<'_>) -> Result<Running<'_>> {
        let (own, folder) = (&self.sides[side], crate::private_folder()?);
        let artifact = if launch.artifact.is_dir() { job::ARTIFACT } else { job::ARTIFACT_FILE };
        let job = Job {
            version: job::VERSION,
            task: launch.errand.clone(),
            artifact: artifact.to_owned(),
            device: own.device.kind().to_owned(),
            image_digest: own.image.digest,
            image_ref: own.image.reference.clone(),
            finished: launch.tally.iter().flat_map(|tally| tally.borrow().outcomes()).collect(),
        };
        // Only the enclosing private folder keeps the host's other users out of these two.
        let (input, output) = (folder.path().join("job"), folder.path().join("output"));
        for (path, mode) in [(&input, 0o755), (&output, 0o777)] {
            fs::create_dir(path).and_then(|()| open_up(path, mode))?;
        }
        for (name, bytes) in [
            (job::JOB, &*serde_json::to_vec(&job).map_err(Error::new)?),
            (job::SCHEDULE, launch.schedule),
        ] {
            fs::write(input.join(name), bytes).and_then(|()| open_up(&input.join(name), 0o644))?;
        }

        let name = folder.path().file_name().unwrap_or_default().to_string_lossy().into_owned();
        let mut create = self.engine.command();
        create.args(["create", "--name", &name]).args(self.restrictions(side, launch.artifact));
        create.args(mount(launch.artifact, artifact, false)?).args(mount(
            &input,
            job::JOB_FOLDER,
            false,
        )?);
        for (name, path) in &own.support {
            create.args(mount(path, &format!("{}/{name}", job::SUPPORT), false)?);
        }
        create.args(mount(&output, job::OUTPUT, true)?);
        let image = own.image.id.to_string();
        match own.nvidia.unwrap_or(Bundle::is_at(launch.artifact)) {
            true => create.args([
                "--entrypoint",
                "/opt/nvidia/nvidia_entrypoint.sh",
                &image,
                job::BINARY,
                "worker",
            ]),
            false => create.args(["--entrypoint", job::BINARY, &image, "worker"]),
        };
        // Create first and start afterwards, so that cleanup never meets a container that is still being made.
        let container = Container { engine: &self.engine, name };
        self.engine.run(&mut create)?;
        let mut start = self.engine.command();
        start.args(["start", "--attach", "--interactive", &container.name]);
        let (process, started) = (Process::start(start, None)?, Instant::now());
        Ok(Running {
            side,
            _container: container,
            process,
            started,
            inspection: None,
            failure: None,
            folder,
        })
    }

    fn restrictions(&self, side: Side, artifact: &Path) -> Vec<String> {
        // TensorRT-LLM may want room for two copies of its engine.
        let engine = artifact.join("rank0.engine").metadata().map_or(0, |it| it.len());
        let scratch = ((2 * engine).div_ceil(1 << 30) + 1).clamp(4, 64);
        let Self { cpus, memory_mib, user: (user, group), .. } = self;
        let device = self.sides[side].device;
        // Triton compiles libraries in the temporary folder, and loads them from there.
        let execution = if device == Device::Cpu { "noexec" } else { "exec" };
        let mut flags = format!(
            "--rm --interactive --pull=never --network=none --read-only --cap-drop=ALL \
             --security-opt=no-new-privileges --pids-limit=1024 --cpus={cpus} --memory={memory_mib}m \
             --user={user}:{group} --tmpfs=/tmp:rw,{execution},nosuid,nodev,size={scratch}g --env=HOME=/tmp"
        );
        // Podman would add writable folders that hide its marker file, and pass on proxy credentials.
        if self.engine.is_podman() {
            flags += " --read-only-tmpfs=false --http-proxy=false";
        }
        if let Device::Cuda(gpus) = device {
            flags += " --tmpfs=/dev/shm:rw,noexec,nosuid,nodev,size=1g,mode=1777";
            flags += &match (self.engine.is_podman(), gpus) {
                (true, Some(gpus)) => gpus
                    .indexes()
                    .map(|index| format!(" --device=nvidia.com/gpu={index}"))
                    .collect(),
                (true, None) => " --device=nvidia.com/gpu=all".to_owned(),
                // Docker reads this value as a line of CSV.
                (false, Some(gpus)) if gpus.indexes().count() > 1 => {
                    format!(" --gpus=\"device={gpus}\"")
                }
                (false, Some(gpus)) => format!(" --gpus=device={gpus}"),
                (false, None) => " --gpus=all".to_owned(),
            };
        }
        flags.split(' ').map(str::to_owned).collect()
    }
}

/// Fields are dropped in order: the container goes before the folder that it has mounted.
struct Running<'a> {
    side: Side,
    _container: Container<'a>,
    process: Process,
    started: Instant,
    inspection: Option<Inspection>,
    failure: Option<Error>,
    folder: tempfile::TempDir,
}

impl Running<'_> {
    /// Waits briefly for a message. Returns whether the worker has ended well.
    fn advance(&mut self, launch: &Launch<'_>, observer: &dyn Observer) -> Result<bool> {
        let Deadline { after, hint } = launch.deadline;
        if self.started.elapsed() > after {
            let late = error!("the worker did not finish in {} s", after.as_secs(); hint: "{hint}");
            return Err(self.process.abandon(late.with_kind(ErrorKind::Transient)));
        }
        match self.process.poll() {
            // A line that is not a message is a banner, such as an entrypoint script prints.
            Polled::Line(line) => match serde_json::from_slice(&line) {
                Ok(Message::Advance(count)) => observer.event(Event::Advance(count)),
                Ok(Message::Outcomes(batch)) => {
                    if let Some(tally) = &launch.tally {
                        tally.borrow_mut().accept(batch, observer)?;
                    }
                }
                Ok(Message::Inspection(inspection)) => self.inspection = Some(*inspection),
                Ok(Message::Failure(failure)) => {
                    self.failure = Some(crate::worker::error_of(failure))
                }
                Err(_) => {}
            },
            Polled::Nothing => {}
            Polled::End => {
                let ended = self.process.finish(Duration::from_secs(60), observer);
                return self
                    .failure
                    .take()
                    .map_or(ended, |failure| Err(self.process.abandon(failure)))
                    .map(|()| true);
            }
        }
        Ok(false)
    }
}

struct Container<'a> {
    engine: &'a Engine,
    name: String,
}

impl Drop for Container<'_> {
    fn drop(&mut self) {
        // A container that ended by itself is gone already, which makes `rm` fail harmlessly.
        let at_once = self.engine.is_podman().then_some("--time=0");
        let _ =
            self.engine.command().args(["rm", "--force"]).args(at_once).arg(&self.name).output();
    }
}
