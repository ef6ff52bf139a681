//! Both families on Redis's own machinery: crashes, replicas, Sentinel, Cluster and the image.

mod cluster;
mod compose;
mod crash;
mod docker;
mod image;
mod large;
mod portable;
mod resync;
mod sentinel;
mod sharding;
mod writer;
