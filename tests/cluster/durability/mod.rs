//! Nothing is lost: whole runs under faults, at size, and on the way in and out.

mod cloud;
mod faults;
mod formats;
mod gateway;
mod moving;
mod operator;
mod size;
mod uninstall;
