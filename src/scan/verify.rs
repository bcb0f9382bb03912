//! Checks files, each on its own, and goes on past every fault.

use std::num::NonZeroUsize;
use std::sync::Arc;

use super::Scan;
use crate::context::Context;
use crate::error::{Error, ErrorKind, Result};
use crate::format::{self, Planning};
use crate::parallel::{Ordered, Weigh, task};
use crate::report::{Fault, Verification};
use crate::source::{Input, Listing};

const BUDGET: usize = 64 << 20;

impl Weigh for Verification {
    fn weight(&self) -> usize {
        self.faults.iter().map(|fault| 2 * fault.message.len()).sum()
    }
}

impl Scan {
    /// Reads every file to its end, and lists all damage and missing shards.
    ///
    /// Files may be of different formats. What is valid but cannot be read gets a warning.
    pub fn verify(&self) -> Result<Verification> {
        let mut all = Verification::default();
        let mut lenient = self.clone().with_allow_missing_shards(true);
        let (listing, named) = match self.to_verify() {
            Err(gap) if gap.kind() == ErrorKind::NotFound => {
                all.faults.push(Fault::of(&gap));
                lenient.to_verify().map_err(|_| gap)?
            }
            listed => listed?,
        };
        // Interrupts are for the calling thread to notice. Files share the threads out between them.
        let n_threads = NonZeroUsize::new(self.context.threads().div_ceil(listing.inputs.len()));
        lenient.context = Context { should_stop: None, n_threads, ..lenient.context };
        lenient.options.format = named;
        let shared = Arc::new((lenient, listing));
        let context = self.context.for_waiting(shared.1.inputs.iter().any(Input::is_remote));
        let results = Ordered::new(shared.1.inputs.len(), BUDGET, &context, move |part| {
            let work = std::iter::once(Arc::clone(&shared));
            Ok(Box::new(work.map(move |shared| task(move || shared.0.verify_one(&shared.1.inputs[part], &shared.1)))))
        });
        for result in results {
            let (_, one) = result?;
            (all.files, all.records) = (all.files + 1, all.records + one.records);
            all.faults.extend(one.faults);
        }
        Ok(all)
    }

    /// Also names the format, where the folder and not each file tells it.
    fn to_verify(&self) -> Result<(Listing, Option<String>)> {
        let (mut listing, _) = self.list(self.options.format.as_deref())?;
        let mut named = self.options.format.clone();
        if named
            .as_deref()
            .map_or_else(|| format::events::is_logdir(&listing.inputs, &self.context), |name| name == "events")
        {
            format::events::keep_logs(&mut listing, &self.context)?;
            named = Some("events".into());
        }
        Ok((listing, named))
    }

    fn verify_one(&self, input: &Input, listing: &Listing) -> Result<Verification> {
        let (inputs, mut errors) = (std::slice::from_ref(input), Vec::new());
        let (root, options, context) = (listing.root.as_deref(), &self.format_options, &self.context);
        let planning = Planning {
            inputs,
            root,
            may_prune: false,
            options,
            columns: None,
            n_rows: None,
            is_thorough: true,
            context,
        };
        let format =
            self.options.format.as_deref().map_or_else(|| format::of_inputs(inputs, true, context), format::by_name);
        let records = format.and_then(|format| format.verify(&planning, &mut |error| errors.push(error)));
        let records = records.map_err(|error| errors.push(error)).unwrap_or(0);
        if errors.is_empty() {
            errors.extend(input.check_rows(records).err());
        }
        let mut faults = Vec::new();
        for error in errors.into_iter().map(|error: Error| error.in_file(input.name())) {
            match error.kind() {
                ErrorKind::InvalidArgument => return Err(error),
                ErrorKind::Schema | ErrorKind::Unsupported => context.warn(format!("not checked in full: {error}")),
                _ => faults.push(Fault::of(&error)),
            }
        }
        faults.sort_by_key(|fault| fault.offset);
        Ok(Verification { files: 1, records, faults })
    }
}
