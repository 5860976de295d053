//! The ways to make a cluster.

use crate::{
    Cluster,
    operation::caught,
    transport::{Link, Threads},
};
use impel::{Device, Error, Result};
use std::{panic::resume_unwind, thread};

impl Cluster {
    /// Runs a program once for each device, each on a thread of its own, and returns their results in rank order.
    ///
    /// If any returns an error or panics, so that the calls of the others fail, it returns that as an [`Error::Rank`].
    ///
    /// ```
    /// # use impel_cluster::prelude::*;
    /// let devices: Vec<_> = (0..3).map(Device::best_for).collect::<Result<_, _>>()?;
    /// # impel::kernels!();
    /// let shares = Cluster::on_devices(devices, |cluster| cluster.range(0..5).collect()?.to_vec())?;
    /// assert_eq!(shares, [vec![0, 1], vec![2, 3], vec![4]]);
    /// # Ok::<(), impel::Error>(())
    /// ```
    pub fn on_devices<R: Send>(
        devices: impl IntoIterator<Item = Device>,
        program: impl Fn(&Cluster) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        let devices = Vec::from_iter(devices);
        let size = devices.len();
        if size == 0 {
            return Err(Error::invalid_argument("a cluster needs at least one device"));
        }
        let run = &|rank, device, link| {
            let mut cluster = Self::new(Link::Threads(link), rank, size, device);
            let outcome = caught(|| program(&cluster))
                .unwrap_or_else(|message| Err(Error::on_rank(rank, format!("its thread panicked: {message}"))));
            cluster.failure = outcome.as_ref().err().map(|error| blame(rank, error).1);
            outcome
        };
        let outcomes: Vec<_> = thread::scope(|scope| {
            let ranks = devices.into_iter().zip(Threads::connect(size)).enumerate();
            let threads: Vec<_> =
                ranks.map(|(rank, (device, link))| scope.spawn(move || run(rank, device, link))).collect();
            threads.into_iter().map(|thread| thread.join().unwrap_or_else(|panic| resume_unwind(panic))).collect()
        });
        // A rank's own failure explains those that follow from it.
        let failures = outcomes.iter().enumerate().filter_map(|(rank, outcome)| Some((rank, outcome.as_ref().err()?)));
        match failures.min_by_key(|&(rank, error)| blame(rank, error).0 != rank) {
            Some((_, error @ Error::Rank { .. })) => Err(error.clone()),
            Some((rank, error)) => Err(Error::on_rank(rank, error.to_string())),
            None => outcomes.into_iter().collect(),
        }
    }
}

/// The rank that is behind an error of this one, and what this one says about it.
fn blame(own: usize, error: &Error) -> (usize, String) {
    match error {
        Error::Rank { rank, message, .. } if *rank == own => (own, message.clone()),
        Error::Rank { rank, .. } => (*rank, error.to_string()),
        _ => (own, error.to_string()),
    }
}

#[cfg(feature = "mpi")]
mod on_mpi {
    use super::*;
    use crate::{
        operation::Operation,
        transport::{Mpi, Nccl},
    };
    use mpi::topology::Communicator;
    use std::{
        env, fs,
        hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
        sync::LazyLock,
    };

    impl Cluster {
        /// Joins the processes of a communicator, which all call this. Those of one machine take its GPUs in turn, as
        /// [`Device::best_for`] deals them, or else its CPU.
        ///
        /// The cluster has a copy of the communicator, so its messages never meet the program's own. All ranks drop it
        /// together, as they make any other call, and before MPI ends.
        ///
        /// ```no_run
        /// use impel_cluster::{mpi, prelude::*};
        ///
        /// let (universe, _) = mpi::initialize_with_threading(mpi::Threading::Funneled).expect("MPI starts once");
        /// let cluster = Cluster::on_mpi(&universe.world())?;
        /// assert_eq!(cluster.range(0..1000u64).sum()?, 499_500);
        /// # Ok::<(), impel::Error>(())
        /// ```
        pub fn on_mpi(communicator: &impl Communicator) -> Result<Self> {
            let link = Mpi::new(communicator)?;
            let device = Device::best_for(link.rank_on_machine());
            Self::join(link, device)
        }

        /// The same, with a device of this rank's choice.
        pub fn on_mpi_with_device(communicator: &impl Communicator, device: Device) -> Result<Self> {
            Self::join(Mpi::new(communicator)?, Ok(device))
        }

        /// Has NCCL take items from GPU to GPU from now on, where MPI takes them through host memory. All ranks call it
        /// together. It loads `libnccl.so.2`, which must be 2.17 or later.
        ///
        /// If a rank has no GPU or no NCCL, or NCCL cannot connect them, every rank gets an error and MPI stays in use.
        /// NCCL refuses two ranks on one GPU, unless each process has an `NCCL_HOSTID` of its own.
        ///
        /// ```no_run
        /// use impel_cluster::{Transport, mpi, prelude::*};
        ///
        /// let (universe, _) = mpi::initialize_with_threading(mpi::Threading::Funneled).expect("MPI starts once");
        /// let mut cluster = Cluster::on_mpi(&universe.world())?;
        /// cluster.use_nccl()?;
        /// assert_eq!(cluster.transport(), Transport::Nccl);
        /// # Ok::<(), impel::Error>(())
        /// ```
        pub fn use_nccl(&mut self) -> Result<()> {
            let mut operation = self.begin::<()>("use_nccl");
            let Link::Mpi(mpi, None) = &self.link else { return operation.agree(Ok(())) };
            let nccl = operation.agree(Nccl::load(self.device()))?;
            operation.connect(mpi, &nccl)?;
            if let Link::Mpi(_, slot) = &mut self.link {
                *slot = Some(nccl);
            }
            Ok(())
        }

        fn join(link: Mpi, device: Result<Device>) -> Result<Self> {
            let (rank, size) = (link.rank, link.size);
            // A rank that has no device still tells the others so.
            let cluster =
                Self::new(Link::Mpi(link, None), rank, size, device.clone().unwrap_or_else(|_| Device::cpu()));
            let programs = cluster.begin::<()>("on_mpi").all_gather(device.and(PROGRAM.clone()))?;
            match programs.iter().position(|&program| program != programs[0]) {
                Some(rank) => Err(Error::on_rank(rank, "it runs another executable than rank 0")),
                None => Ok(cluster),
            }
        }
    }

    impl Operation<'_> {
        /// Connects the ranks anew if NCCL has failed since they last were.
        pub fn reconnect(&mut self) -> Result<()> {
            match &self.cluster.link {
                Link::Mpi(mpi, Some(nccl)) if !nccl.is_connected() => self.connect(mpi, nccl),
                _ => Ok(()),
            }
        }

        fn connect(&mut self, mpi: &Mpi, nccl: &Nccl) -> Result<()> {
            let own = if mpi.rank == 0 { nccl.new_id().map(|id| vec![id]) } else { Ok(Vec::new()) };
            let id = self.all_to_all(own.map(|id| vec![id; mpi.size]))?[0][0];
            self.agree(nccl.connect(mpi, id)).inspect_err(|_| nccl.recover(mpi))
        }
    }

    /// A hash of the executable. The id of a type stays the same when its fields change, so only this shows that ranks mean
    /// the same by the bytes that they send.
    static PROGRAM: LazyLock<Result<u64>> = LazyLock::new(|| {
        let bytes = env::current_exe().and_then(fs::read);
        let bytes =
            bytes.map_err(|error| Error::invalid_argument(format!("its executable cannot be read: {error}")))?;
        Ok(BuildHasherDefault::<DefaultHasher>::new().hash_one(bytes))
    });
}
