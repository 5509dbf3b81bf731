# A dependency can be reversed in one apply, where OpenTofu fails with a cycle.
#
#   loam init && loam apply
#
# Then set `after` to random_id.b.hex in a, and to "nothing" in b, and apply again.
# loam destroys b and then a, and creates b and then a.

resource "random_id" "a" {
  byte_length = 4
  keepers     = { after = "nothing" }
}

resource "random_id" "b" {
  byte_length = 4
  keepers     = { after = random_id.a.hex }
}
