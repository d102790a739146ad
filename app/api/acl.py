"""Advice for users of Arm Compute Library."""

from gemm.plan import acl

from ..errors import blaming
from ..schemas.acl import AclAdvice, AclRequest
from .routing import new_router

router = new_router("cpus")


@router.post("/acl")
def advise_compute_library(body: AclRequest) -> AclAdvice:
    """The kernel and blocks that Compute Library takes, those that the real caches suggest, and a safe override."""
    cpu = body.target_cpu()
    if body.cpu is None and body.cpu_model is not None:  # the host lends its caches and nothing else
        model, features, cores = body.cpu_model, frozenset(acl.MODELS.get(body.cpu_model, ())), 1
    else:
        with blaming("cpu"):
            detected = acl.model_of(cpu)
        model, features, cores = detected if body.cpu_model is None else body.cpu_model, cpu.features, cpu.cores
    call = acl.Call(
        body.problem(),
        model,
        features if body.features is None else frozenset(body.features),
        body.threads or cores,
        signed=body.signed,
        per_channel=body.per_channel,
        symmetric=body.symmetric,
        left_shift=body.left_shift,
    )
    advice = acl.advise(call, cpu, acl.Blocks(**body.override.model_dump()) if body.override else None)
    return AclAdvice(
        acl_version=acl.VERSION,
        cpu_model=model,
        features=sorted(call.features),
        threads=call.threads,
        **advice.to_dict(),
    )
