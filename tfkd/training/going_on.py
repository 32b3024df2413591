"""Takes up a run with another config: the stages that the change touches are redone, and distillation may go on."""

from tfkd.config import Config
from tfkd.errors import TfkdError
from tfkd.training.context import Run
from tfkd.training.plan import LENGTH, plan_stages
from tfkd.training.records import AFTER_DISTILLATION, Distilled, Reported, kind_of


def take_up(run: Run) -> None:
    """Nothing changes unless the whole change can be made, and then the run is first kept as it was."""
    folder, state = run.folder, run.folder.state
    earlier = Config.model_validate(state.config)
    before = plan_stages(earlier, state.inputs | state.plugins)
    after = plan_stages(run.config, state.inputs | folder.plugins)
    begun = [key for key in before if key in state.stages or folder.checkpoints(key).exist]
    touched = [key for key in begun if before[key] != after.get(key)]

    goes_on = False
    if Distilled.key() in set(begun) - set(touched) and _length(earlier) != _length(run.config):
        obstacle = _obstacle(run, earlier)
        if obstacle and before[Reported.key()] == after[Reported.key()]:  # nothing would come of the change
            raise TfkdError(f"The run in {folder.path} cannot go on: {obstacle}, or choose another --output.")
        if goes_on := not obstacle:
            touched = [key for key in begun if key in touched or kind_of(key) in AFTER_DISTILLATION]

    if touched or (goes_on and run.finished(Distilled)):
        run.say(f"The run as it was before this change is kept in {folder.keep_copy()}")
    redone = [key for key in touched if key in after]
    if goes_on or redone:
        run.say(". ".join(["Distillation goes on"] * goes_on + [f"To be redone: {', '.join(redone)}"] * bool(redone)))
    for key in touched:
        folder.checkpoints(key).discard()
        if not goes_on or kind_of(key) in AFTER_DISTILLATION:
            state.seconds.pop(kind_of(key).activity, None)  # the budget is for the work that the student rests on
    state.extensions += goes_on
    folder.adopt_config(dropped=touched, reopened=[Distilled.key()] * goes_on)


def _length(config: Config) -> object:
    return config.budget_minutes, config.training.model_dump(include=LENGTH)


def _obstacle(run: Run, earlier: Config) -> str | None:
    """Why distillation cannot go on under the new limits, and the cure."""
    options, minutes, used = run.config.training, run.config.budget_minutes, run.folder.elapsed / 60
    position = run.record(Distilled).training if run.finished(Distilled) else None
    spent = max(used, earlier.budget_minutes or 0) if position and position.ended_by == "time" else used
    if minutes and minutes <= spent:
        return f"`budget_minutes` counts the whole run, which has had {spent:.1f}. Give it more than that"
    if position is None:
        return None
    if not run.folder.checkpoints(Distilled.key()).exist:
        return "its checkpoints are gone. Give it as --student to a new run"
    limit = options.step_limit(len(run.split.training), minutes is not None)
    if limit and limit <= position.step:
        key = "steps" if limit == options.steps else "epochs"
        return f"its {position.step:,} steps reach `training.{key}`. Raise that, clear it with --set training.{key}="
    if options.stop_loss is not None and position.smoothed_loss <= options.stop_loss:
        return "its loss is below `training.stop_loss`. Lower that, clear it with --set training.stop_loss="
    return None
