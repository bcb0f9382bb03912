//! Runs the splits of a plan as the partitions of a query.

use std::fmt;
use std::sync::Arc;

use datafusion::common::Statistics;
use datafusion::common::stats::Precision;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::datasource::source::DataSource;
use datafusion::error::{DataFusionError, Result};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::projection::ProjectionExprs;
use datafusion::physical_expr::{EquivalenceProperties, Partitioning, PhysicalExpr};
use datafusion::physical_plan::DisplayFormatType;
use datafusion::physical_plan::stream::RecordBatchReceiverStreamBuilder;

use crate::jobs::scan::{Plan, Split};

/// A partition decodes this many batches ahead of the query.
const READ_AHEAD: usize = 2;

#[derive(Debug)]
pub(super) struct Splits {
    plan: Plan,
    splits: Vec<Split>,
}

impl Splits {
    pub fn new(plan: Plan, count: usize) -> Result<Self> {
        Ok(Self { splits: plan.splits(count)?, plan })
    }

    pub fn first_rows(plan: Plan, rows: usize) -> Self {
        Self { splits: vec![plan.undivided()], plan: plan.with_limit(rows) }
    }

    /// A plan that has no rows may have no splits, and DataFusion still wants a partition.
    fn of(&self, partition: usize) -> &[Split] {
        self.splits.get(partition..=partition).unwrap_or_default()
    }
}

async fn on_a_thread<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(|error| DataFusionError::ExecutionJoin(Box::new(error)))
}

impl DataSource for Splits {
    fn open(&self, partition: usize, _: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let mut stream = RecordBatchReceiverStreamBuilder::new(self.plan.schema(), READ_AHEAD);
        for split in self.of(partition) {
            let (sender, mut plan, split) = (stream.tx(), self.plan.clone(), split.clone());
            // A filter that nothing passes sends nothing, and would not notice that the query has ended.
            let watched = sender.clone();
            plan.handlers.should_stop = Some(Arc::new(move || watched.is_closed()));
            stream.spawn(async move {
                // A partition may wait long to be polled, so it holds one of tokio's few threads only while it reads.
                let mut batches = on_a_thread(move || plan.read(&split)).await??.batches;
                loop {
                    let (next, rest) = on_a_thread(move || (batches.next(), batches)).await?;
                    let Some(batch) = next else { return Ok(()) };
                    if sender.send(Ok(batch?)).await.is_err() {
                        return Ok(());
                    }
                    batches = rest;
                }
            });
        }
        Ok(stream.build())
    }

    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        let (plan, schema) = (&self.plan, self.plan.schema());
        let columns = Vec::from_iter(schema.fields().iter().map(|field| field.name()));
        write!(f, "format={}, files={}, splits={}", plan.format, plan.inputs.len(), self.splits.len())?;
        write!(f, ", columns={columns:?}, filters={}", plan.predicates.len())
    }

    fn output_partitioning(&self) -> Partitioning {
        Partitioning::UnknownPartitioning(self.splits.len().max(1))
    }

    fn eq_properties(&self) -> EquivalenceProperties {
        EquivalenceProperties::new(self.plan.schema())
    }

    fn partition_statistics(&self, partition: Option<usize>) -> Result<Arc<Statistics>> {
        let splits = partition.map_or(&self.splits[..], |partition| self.of(partition));
        // DataFusion would answer `count(*)` from an exact count, and so miss a dataset that states a wrong one.
        let about = |count: Option<u64>| count.map_or(Precision::Absent, |count| Precision::Inexact(count as usize));
        let statistics = Statistics::new_unknown(&self.plan.schema())
            .with_num_rows(about(splits.iter().map(Split::num_rows).sum()))
            .with_total_byte_size(about(Some(splits.iter().map(Split::stored_bytes).sum())));
        Ok(Arc::new(statistics))
    }

    fn with_fetch(&self, _: Option<usize>) -> Option<Arc<dyn DataSource>> {
        None
    }

    fn fetch(&self) -> Option<usize> {
        None
    }

    fn try_swapping_with_projection(&self, _: &ProjectionExprs) -> Result<Option<Arc<dyn DataSource>>> {
        Ok(None)
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }
}
