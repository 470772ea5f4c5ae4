from typing import TYPE_CHECKING, Any

from moorage.cli.options import question

if TYPE_CHECKING:
    from moorage.answers.verify import Verify


@question("verify")
def command(sources: list[Any], options: dict[str, Any]) -> "Verify":
    """Compare our verdict and message for each Pending pod with what the cluster's scheduler recorded.

    \b
      moorage verify --live
      moorage verify prod.json scheduler-config.yaml
    """
    from moorage.answers.verify import verify

    return verify(sources, **options)
