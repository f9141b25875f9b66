<?xml version="1.0"?>
<!-- A BarrettHand in boxes and cylinders. Published dimensions: links of 70 and 55 mm, knuckles 50 mm out from
     spread axes at +-25 mm, and a tip that turns a third of the knuckle's angle plus 40 degrees.
     Thicknesses are approximate. The origin is at the wrist, z leaves the palm, and finger 3 is at -y. -->
<robot name="barrett" xmlns:xacro="http://www.ros.org/wiki/xacro">
  <xacro:property name="knuckle_height" value="0.075"/>

  <xacro:macro name="box" params="size xyz">
    <collision><origin xyz="${xyz}"/><geometry><box size="${size}"/></geometry></collision>
  </xacro:macro>

  <xacro:macro name="finger" params="n parent yaw">
    <link name="finger_${n}_inner"><xacro:box size="0.080 0.020 0.020" xyz="0.033 0 0"/></link>
    <joint name="finger_${n}_joint" type="revolute">
      <parent link="${parent}"/><child link="finger_${n}_inner"/>
      <origin xyz="0 ${0.05 * sin(yaw)} ${knuckle_height}" rpy="0 0 ${yaw}"/>
      <axis xyz="0 -1 0"/>
      <limit lower="0" upper="2.44" effort="5" velocity="2"/>
    </joint>
    <link name="finger_${n}_tip">
      <xacro:box size="0.036 0.019 0.018" xyz="0.012 0 0"/>
      <xacro:box size="0.027 0.018 0.012" xyz="0.0415 0 0.0035"/>
    </link>
    <joint name="finger_${n}_tip_joint" type="revolute">
      <parent link="finger_${n}_inner"/><child link="finger_${n}_tip"/>
      <origin xyz="0.070 0 0" rpy="0 ${-radians(40)} 0"/>
      <axis xyz="0 -1 0"/>
      <limit lower="0" upper="0.84" effort="5" velocity="2"/>
      <mimic joint="finger_${n}_joint" multiplier="${1 / 3}"/>
    </joint>
  </xacro:macro>

  <xacro:macro name="spreading_finger" params="n joint side">
    <link name="finger_${n}_base"><xacro:box size="0.024 0.070 0.026" xyz="0 0.025 0.055"/></link>
    <joint name="${joint}" type="revolute">
      <parent link="palm"/><child link="finger_${n}_base"/>
      <origin xyz="${0.025 * side} 0 0"/>
      <axis xyz="0 0 ${-side}"/>
      <limit lower="0" upper="${pi}" effort="5" velocity="2"/>
      <xacro:if value="${n == 2}"><mimic joint="spread_joint"/></xacro:if>
    </joint>
    <xacro:finger n="${n}" parent="finger_${n}_base" yaw="${pi / 2}"/>
  </xacro:macro>

  <link name="palm">
    <collision><origin xyz="0 0 0.021"/><geometry><cylinder radius="0.044" length="0.042"/></geometry></collision>
    <xacro:box size="0.024 0.100 0.026" xyz="0 -0.010 0.055"/>
    <xacro:box size="0.076 0.052 0.012" xyz="0 0 0.074"/>
  </link>
  <xacro:spreading_finger n="1" joint="spread_joint" side="1"/>
  <xacro:spreading_finger n="2" joint="finger_2_spread_joint" side="-1"/>
  <xacro:finger n="3" parent="palm" yaw="${-pi / 2}"/>
</robot>
