# The programs that scripts/demo and scripts/test use. scripts/lib/toolchain installs them into a cache folder.
name: loam
channels:
  - conda-forge
  - nodefaults
dependencies:
  # Test clusters
  - etcd=3.4.16
  - kubernetes-client=1.34.3
  - kubernetes-helm=4.2.0
  - kubernetes-node=1.34.3
  - kubernetes-server=1.34.3
  - openssl=3.6.5
  # What loam is compared with
  - opentofu=1.11.5
  - terraform=1.15.5
  # Providers, and a stand-in for AWS
  - terraform-provider-archive=2.8.0
  - terraform-provider-aws=6.46.0
  - terraform-provider-cloudinit=2.4.0
  - terraform-provider-external=2.4.0
  - terraform-provider-http=3.6.0
  - terraform-provider-kubernetes=3.1.0
  - terraform-provider-local=2.9.0
  - terraform-provider-null=3.3.0
  - terraform-provider-random=3.9.0
  - terraform-provider-restapi=3.0.0
  - terraform-provider-time=0.14.0
  - terraform-provider-tls=4.3.0
  - moto=5.1.22
  # Lint
  - shellcheck=0.11.0
