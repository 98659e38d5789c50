variable "name" {}
variable "release" {}
variable "base" {}

resource "aws_security_group" "this" {
  name   = var.name
  vpc_id = var.base.vpc
  tags   = { zones = length(var.base.ranges) }
}

resource "aws_cloudwatch_log_group" "this" { name = "/${var.name}/${aws_security_group.this.id}" }
resource "aws_iam_policy" "logs" {
  name   = var.name
  policy = jsonencode({ Version = "2012-10-17", Statement = [
    { Effect = "Allow", Action = "logs:PutLogEvents", Resource = aws_cloudwatch_log_group.this.arn }
  ] })
}

resource "aws_iam_role" "this" {
  name               = var.name
  description        = aws_iam_policy.logs.name
  assume_role_policy = jsonencode({ Version = "2012-10-17", Statement = [
    { Effect = "Allow", Action = "sts:AssumeRole", Principal = { Service = "ec2.amazonaws.com" } }
  ] })
}

resource "aws_iam_role_policy_attachment" "logs" {
  role       = aws_iam_role.this.name
  policy_arn = aws_iam_policy.logs.arn
}

resource "aws_ssm_parameter" "setting" {
  count = 4
  name  = "/${var.name}/setting-${count.index}"
  type  = "String"
  value = aws_iam_role_policy_attachment.logs.role
}

resource "aws_ssm_parameter" "release" {
  name  = "/${var.name}/release"
  type  = "String"
  value = "${var.release}:${join(",", aws_ssm_parameter.setting[*].name)}"
}
