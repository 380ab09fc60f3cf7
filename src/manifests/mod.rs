//! Renders the static pod, Deployment, Job, RBAC, guard and gate from a bundle.
