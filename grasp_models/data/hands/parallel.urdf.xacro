<?xml version="1.0"?>
<!-- An electric parallel gripper of no particular make, with a stroke of 100 mm and pads of 24 by 36 mm.
     The origin is at the wrist, z leaves the palm, and the jaws slide along y. A jaw's position is its
     distance from the middle, so the hand is open at 0.05 m and closed at 0. -->
<robot name="parallel" xmlns:xacro="http://www.ros.org/wiki/xacro">
  <xacro:macro name="box" params="size xyz">
    <collision><origin xyz="${xyz}"/><geometry><box size="${size}"/></geometry></collision>
  </xacro:macro>

  <xacro:macro name="jaw" params="name side">
    <link name="${name}_jaw">
      <xacro:box size="0.020 0.008 0.068" xyz="0 ${0.008 * side} 0.034"/>
      <xacro:box size="0.024 0.004 0.036" xyz="0 ${0.002 * side} 0.052"/>
    </link>
    <joint name="${name}_jaw_joint" type="prismatic">
      <parent link="palm"/><child link="${name}_jaw"/>
      <origin xyz="0 0 0.070"/>
      <axis xyz="0 ${side} 0"/>
      <limit lower="0" upper="0.05" effort="80" velocity="0.05"/>
      <xacro:if value="${side == -1}"><mimic joint="left_jaw_joint"/></xacro:if>
    </joint>
  </xacro:macro>

  <link name="palm">
    <collision><origin xyz="0 0 0.010"/><geometry><cylinder radius="0.0315" length="0.020"/></geometry></collision>
    <xacro:box size="0.046 0.080 0.034" xyz="0 0 0.037"/>
    <xacro:box size="0.032 0.128 0.015" xyz="0 0 0.0615"/>
  </link>
  <xacro:jaw name="left" side="1"/>
  <xacro:jaw name="right" side="-1"/>
</robot>
