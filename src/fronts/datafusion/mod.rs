//! Makes a scan a table of DataFusion.
//!
//! ```
//! use datafusion::prelude::SessionContext;
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> datafusion::error::Result<()> {
//! let session = SessionContext::new();
//! session.register_table("clicks", shardframe::datafusion::table("examples/data/clicks@2")?)?;
//! assert_eq!(session.sql("SELECT * FROM clicks WHERE label = 1").await?.count().await?, 50);
//! # Ok(())
//! # }
//! ```
//!
//! A query decodes only the columns that it needs, tests its filters before it decodes the other columns, and leaves out
//! the hive folders that they exclude. Each [`Split`](crate::Split) is a partition. DataFusion learns the counts of rows
//! that the files state, and `count(*)` decodes nothing.

mod source;

use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_array::cast::AsArray;
use arrow_schema::{ArrowError, SchemaRef};
use async_trait::async_trait;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::DFSchema;
use datafusion::datasource::source::DataSourceExec;
use datafusion::error::{DataFusionError, Result};
use datafusion::logical_expr::expr_rewriter::unnormalize_col;
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown, TableType};
use datafusion::physical_plan::ExecutionPlan;

use crate::base::error::Error;
use crate::columns::batching::projection;
use crate::jobs::scan::{Plan, Scan};
use source::Splits;

impl From<Error> for DataFusionError {
    fn from(error: Error) -> Self {
        Self::External(Box::new(error))
    }
}

/// Makes a table of files of any format. This call lists the files and infers the schema, and blocks while it does.
///
/// # Errors
///
/// Fails as [`Scan::plan`] does.
pub fn table(source: impl Into<Scan>) -> Result<Arc<dyn TableProvider>> {
    Ok(Arc::new(Table(source.into().plan()?)))
}

#[derive(Debug)]
struct Table(Plan);

impl Table {
    fn with_filter(&self, plan: Plan, filter: &Expr, session: &dyn Session) -> Result<Plan> {
        let (filter, schema) = (unnormalize_col(filter.clone()), self.0.schema());
        let names = Vec::from_iter(filter.column_refs().into_iter().map(|column| column.name.clone()));
        let tested = DFSchema::try_from(schema.project(&projection(&schema, &names)?)?)?;
        let filter = session.create_physical_expr(filter, &tested)?;
        Ok(plan.with_predicate(names, move |batch: &RecordBatch| {
            let mask = filter.evaluate(batch)?.into_array(batch.num_rows())?;
            let no_mask = || ArrowError::ComputeError(format!("the filter {filter} is not Boolean"));
            mask.as_boolean_opt().cloned().ok_or_else(no_mask)
        })?)
    }
}

#[async_trait]
impl TableProvider for Table {
    fn schema(&self) -> SchemaRef {
        self.0.schema()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    /// DataFusion offers no filter that is volatile or has a subquery.
    fn supports_filters_pushdown(&self, filters: &[&Expr]) -> Result<Vec<TableProviderFilterPushDown>> {
        Ok(vec![TableProviderFilterPushDown::Exact; filters.len()])
    }

    async fn scan(
        &self,
        session: &dyn Session,
        projection: Option<&[usize]>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let (mut plan, partitions) = (self.0.clone(), session.config().target_partitions());
        for filter in filters {
            plan = self.with_filter(plan, filter, session)?;
        }
        if let Some(positions) = projection {
            let schema = self.0.schema();
            plan = plan.with_columns(positions.iter().map(|&position| schema.field(position).name()))?;
        }
        // A rare row is found sooner by all partitions, which DataFusion stops once it has enough.
        if let Some(limit) = limit.filter(|_| plan.predicates.is_empty()) {
            return Ok(DataSourceExec::from_data_source(Splits::first_rows(plan, limit)));
        }
        let divide = tokio::task::spawn_blocking(move || Splits::new(plan, partitions));
        let splits = divide.await.map_err(|error| DataFusionError::ExecutionJoin(Box::new(error)))??;
        Ok(DataSourceExec::from_data_source(splits))
    }
}
