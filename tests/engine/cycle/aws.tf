terraform {
  required_providers {
    aws = { source = "hashicorp/aws" }
  }
}

provider "aws" {
  default_tags {
    tags = { suite = "cycle" }
  }
}

data "aws_availability_zones" "all" {}

data "aws_iam_policy_document" "assume" {
  statement {
    actions = ["sts:AssumeRole"]
    principals {
      type        = "Service"
      identifiers = ["ec2.amazonaws.com"]
    }
  }
}

resource "aws_vpc" "main" {
  cidr_block = "10.0.0.0/16"
}

resource "aws_subnet" "private" {
  count             = 9
  vpc_id            = aws_vpc.main.id
  cidr_block        = cidrsubnet(aws_vpc.main.cidr_block, 8, count.index)
  availability_zone = element(data.aws_availability_zones.all.names, count.index)
}

resource "aws_security_group" "service" {
  count  = 10
  name   = "service-${count.index}"
  vpc_id = aws_vpc.main.id

  dynamic "ingress" {
    for_each = aws_subnet.private
    content {
      from_port   = 443
      to_port     = 443
      protocol    = "tcp"
      cidr_blocks = [ingress.value.cidr_block]
    }
  }
}

# Its rule is managed apart, so no `ingress` blocks must not be read as an empty list of them.
resource "aws_security_group" "shared" {
  name   = "shared"
  vpc_id = aws_vpc.main.id

  dynamic "ingress" {
    for_each = []
    content {}
  }
}

resource "aws_vpc_security_group_ingress_rule" "shared" {
  security_group_id = aws_security_group.shared.id
  cidr_ipv4         = aws_vpc.main.cidr_block
  ip_protocol       = "-1"
}

resource "aws_iam_role" "service" {
  count              = 10
  name               = "service-${count.index}"
  assume_role_policy = data.aws_iam_policy_document.assume.json
}

resource "aws_ssm_parameter" "write_only" {
  name             = "/cycle/${provider::aws::arn_parse(aws_iam_role.service[0].arn).service}"
  type             = "SecureString"
  value_wo         = "NEVER-STORED"
  value_wo_version = 1
}
