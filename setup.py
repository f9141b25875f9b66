from glob import glob

from setuptools import find_packages, setup

NAME = "grasp_models"
# pyarrow 26 and later cannot be imported under NumPy 1, which ends with Python 3.12, and do not tell pip.
ARROW = ["pyarrow>=15,<26; python_version<'3.13'", "pyarrow>=18; python_version>='3.13'"]
BAGS = ["rosbags>=0.11.9", "mcap>=1.3", "zstandard"]
JAX = ["jax>=0.4.35", "optax", "onnx>=1.16"]
JOBS = ["joblib>=1.4", "matplotlib>=3.7", "threadpoolctl", "tqdm"]
MESHES = [
    *("trimesh>=4.6", "manifold3d>=3", "fast-simplification", "xacro"),
    *("cascadio>=0.1.1", "DracoPy>=1.4"),  # STEP, compressed glTF
    "lib3mf>=2.4; platform_machine!='aarch64'",  # 3MF; it has no wheel for ARM Linux
]
EXTRAS = {
    # skl2onnx 1.20 fails to import under scikit-learn 1.10.
    "train": ["scikit-learn>=1.6,<1.10", "skl2onnx>=1.18", *JAX, *JOBS],
    "sim": ["numba>=0.60", "mujoco>=3.4", "pillow>=9.1", *MESHES, *JOBS],
    "bags": BAGS,
    "skill": [*JAX, *JOBS, *BAGS],
    "dask": ["distributed"],
}
EXTRAS["all"] = sorted({package for extra in EXTRAS.values() for package in extra})
EXTRAS["test"] = ["pytest<9", "pytest-xdist", "hypothesis"]  # launch_testing's plugin fails on pytest 9
EXTRAS["test"] += ["lxml", "networkx", "pycollada"]  # with which trimesh writes 3MF and COLLADA
EXTRAS["lint"] = ["ruff", "mypy", "types-PyYAML"]
EXTRAS["bench"] = ["pybullet", "fastrvm", "psutil"]

setup(
    name=NAME,
    version="0.3.0",
    description="Object pose and grasp stability from a gripper's joint positions",
    maintainer="grasp_models maintainers",
    maintainer_email="maintainers@grasp-models.example",
    license="Apache-2.0",
    python_requires=">=3.10",
    packages=find_packages(include=[NAME, f"{NAME}.*"]),
    package_data={NAME: ["py.typed", "data/**/*"]},
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{NAME}"]),
        (f"share/{NAME}", ["package.xml"]),
        (f"share/{NAME}/launch", glob("launch/*.launch.py")),
        (f"share/{NAME}/config", glob("config/*.*")),
    ],
    install_requires=["numpy>=1.26", "scipy>=1.11", "onnxruntime>=1.17", "pyyaml", *ARROW],
    extras_require=EXTRAS,
    entry_points={
        "console_scripts": [
            "grasp-models = grasp_models.cli:main",
            "grasp_predictor = grasp_models.ros.predictor_node:main",
            "pose_filter = grasp_models.ros.filter_node:main",
            "hand_calibrator = grasp_models.ros.calibrator_node:main",
            "closing_skill = grasp_models.ros.skill_node:main",
            "bag_player = grasp_models.ros.player:main",
        ]
    },
)
