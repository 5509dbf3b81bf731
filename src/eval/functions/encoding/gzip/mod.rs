//! A gzip writer whose bytes equal those of OpenTofu's `base64gzip`.
//!
//! Any compressor gives valid output, but other bytes in `user_data` replace a running machine. So this one makes the
//! same choices as Go's does at its default level, which no crate offers.

mod block;
mod huffman;
mod matcher;

const HEADER: [u8; 10] = [0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 0xff];

pub fn compress(input: &[u8]) -> Vec<u8> {
    let mut output = block::Writer::new(HEADER.to_vec());
    matcher::split_into_blocks(input, |tokens, covered| output.block(tokens, covered));
    // The stream is flushed, then closed.
    output.stored(&[], false);
    output.stored(&[], true);
    let mut checksum = flate2::Crc::new();
    checksum.update(input);
    let mut bytes = output.into_bytes();
    bytes.extend(checksum.sum().to_le_bytes());
    bytes.extend(checksum.amount().to_le_bytes());
    bytes
}
