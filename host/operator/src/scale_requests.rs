//! Carrying out the writes to `/scale` that the gate has held back.

use serde_json::json;
use stateward_cluster::ScaleRequest;
use stateward_contract::combine_patches;
use stateward_engine::{
    history::{facts::REPLICAS, stamp},
    pass::{Pass, SetWrite},
    report::Report,
};

use super::{
    Operator,
    read::{ReadError, admit_write},
};

impl Operator {
    /// Says whether a set was written, which puts the pass out of date. No module may plan from a set that has a request.
    pub(super) async fn answer_scale_requests(&self, pass: &Pass, report: &mut Report) -> Result<bool, ReadError> {
        let (group, mut has_written) = (&pass.group, false);
        for name in pass.own_sets() {
            let set = pass.set(&name);
            let Some((set, request)) = set.and_then(|set| Some((set, ScaleRequest::on(set)?))) else { continue };
            let (scale, mut proposed) = (json!({"spec": {"replicas": request.replicas}}), set.json());
            json_patch::merge(&mut proposed, &scale);
            let (current, subresource) = (Some(set.json()), Some("scale".into()));
            let (user, field_manager) = (request.by.clone(), request.by.clone());
            let write = SetWrite { current, proposed, subresource, user, field_manager, ..SetWrite::default() };
            // As at the gate, a module that is being left alone after a fault is asked all the same.
            let (verdict, _) =
                admit_write(&self.cluster, &self.catalog, group.clone(), pass.inventory.clone(), write).await?;
            let patch = match verdict {
                Ok(admitted) => {
                    let stamps = request.stamp.map(|stamp| (REPLICAS.into(), stamp));
                    let stamped = stamp::added(&set.json(), Vec::from_iter(stamps), |_| true);
                    let patch = combine_patches(&scale.to_string(), &admitted.amendments.to_string());
                    combine_patches(&patch, &stamped.to_string())
                }
                Err(denial) => {
                    let ScaleRequest { replicas, by, .. } = request;
                    report.error("ScaleRefused", &format!("{by} scaled {name} to {replicas}, in vain: {denial}"));
                    "{}".into()
                }
            };
            self.cluster.answer_scale_request(set, patch.parse().unwrap_or_default()).await?;
            has_written = true;
        }
        Ok(has_written)
    }
}
