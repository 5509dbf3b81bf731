# Variables with no default are unknown.
variable "s" { type = string }
variable "n" { type = number }
variable "b" { type = bool }
variable "d" { type = any }
variable "ls" { type = list(string) }
variable "ss" { type = set(string) }
variable "ms" { type = map(string) }
variable "o" { type = object({ a = string, b = number }) }
variable "t" { type = tuple([string, number]) }
variable "lo" { type = list(object({ a = string, b = list(number) })) }
variable "ld" { type = list(any) }
variable "md" { type = map(any) }

variable "e" {
  default   = "e"
  ephemeral = true
}

variable "null_list" {
  type    = list(string)
  default = null
}

variable "null_object" {
  type    = object({ a = string })
  default = null
}

variable "no_objects" {
  type    = list(object({ a = string, b = list(number) }))
  default = []
}
