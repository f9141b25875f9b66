import pytest

from grasp_models.errors import ConfigError
from grasp_models.replay.parameters import node_parameters

FILE = """
/**:
  ros__parameters: {prior_mm: 1.0, prior_deg: 1.0, nudge_mm: 1.0, nudge_deg: 1.0, palm_mm: 1e-1}
pose_filter:
  ros__parameters: {prior_mm: 2.0}
left:
  pose_filter:
    ros__parameters: {prior_deg: 3.0}
/*/pose_filter:
  ros__parameters: {nudge_mm: 4.0}
/**/grasp_predictor:
  ros__parameters: {nudge_deg: 5.0}
"""


@pytest.mark.parametrize(
    "node", ["/pose_filter", "/left/pose_filter", "/a/b/pose_filter", "/a/grasp_predictor"]
)
def test_a_node_gets_the_values_that_rclpy_gives_it(tmp_path, node):
    rclpy = pytest.importorskip("rclpy")
    (path := tmp_path / "robot.yaml").write_text(FILE)
    namespace, name = node.rsplit("/", 1)
    context = rclpy.Context()
    rclpy.init(
        args=["--ros-args", "--params-file", str(path)],
        context=context,
        signal_handler_options=rclpy.SignalHandlerOptions.NO,
    )
    real = rclpy.create_node(
        name, namespace=namespace, context=context, automatically_declare_parameters_from_overrides=True
    )
    expected = {
        key: each.value for key, each in real.get_parameters_by_prefix("").items() if "_time" not in key
    }
    real.destroy_node()
    context.shutdown()
    expected.pop("start_type_description_service", None)
    assert node_parameters(node, [path]) == expected


def test_later_files_and_then_pairs_win(tmp_path):
    (tmp_path / "a.yaml").write_text(FILE)
    (tmp_path / "b.yaml").write_text("/**: {ros__parameters: {prior_mm: 7, prior_deg: 7}}")
    values = node_parameters("/pose_filter", [tmp_path / "a.yaml", tmp_path / "b.yaml"], ["prior_deg:=8"])
    assert (values["nudge_mm"], values["prior_mm"], values["prior_deg"]) == (1, 7, 8)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("/**: {ros__parameters: {prior_mm: }}", "prior_mm has no value"),
        ("prior_mm: 3", "not a ROS parameter file"),
        ("pose_filter: {ros_parameters: {prior_mm: 3}}", "two underscores"),
        ("/left/pose_filter: {ros__parameters: {prior_mm: 3}}", "Is --namespace missing"),
        ("/**: {ros__parameters: {Prior_MM: 3}}", "did you mean prior_mm"),
        ("/**: {ros__parameters: {seed: 1}}\n/pose_fliter: {ros__parameters: {seed: 2}}", "mean pose_filter"),
        ("/**/grasp_predicter: {ros__parameters: {threads: 2}}", "did you mean grasp_predictor"),
        ("/**: {ros__parameters: {prior_mm: '3,5'}}", "robot.yaml: prior_mm must be"),
    ],
)
def test_a_file_that_would_be_misread_is_refused(tmp_path, text, cause):
    (tmp_path / "robot.yaml").write_text(text)
    with pytest.raises(ConfigError, match=cause):
        node_parameters("/pose_filter", [tmp_path / "robot.yaml"])


def test_a_section_that_is_passed_over_is_named_if_it_holds_the_nodes_parameters(tmp_path, capsys):
    (path := tmp_path / "robot.yaml").write_text(
        "/**: {ros__parameters: {prior_mm: 3}}\n"
        "/lefft/pose_filter: {ros__parameters: {prior_deg: 4}}\n"
        "pose_filter_2: {ros__parameters: {palm_mm: 4}}\n"
        "hand_calibrator: {ros__parameters: {calibration: c.yaml}}\n"
        "pose_fitter: {ros__parameters: {rate: 4}}\n"
    )
    assert node_parameters("/pose_filter", [path]) == {"prior_mm": 3}
    assert capsys.readouterr().err.endswith(
        "used: /lefft/pose_filter (prior_deg); /pose_filter_2 (palm_mm)\n"
    )
