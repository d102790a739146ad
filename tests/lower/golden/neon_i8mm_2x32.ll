define void @multiply(ptr %p0, i64 %p1, ptr %p2, i64 %p3, ptr %p4, i64 %p5, i64 %p6, i64 %p7, i64 %p8, i64 %p9, ptr %p10) nounwind  "frame-pointer"="none" "tune-cpu"="neoverse-v1" {
entry:
%v1 = sub i64 %p7, 1
%v2 = udiv i64 %v1, 16
%v3 = mul i64 %p8, 1
br label %b4
b4:
%v6 = phi i64 [0, %entry], [%v302, %b20]
%v7 = udiv i64 %v6, 16
%v8 = call i64 @llvm.smin(i64 %v7, i64 %v2)
%v9 = mul i64 %v8, %p3
%v10 = getelementptr i8, ptr %p2, i64 %v9
%v11 = add i64 %v7, 1
%v12 = call i64 @llvm.smin(i64 %v11, i64 %v2)
%v13 = mul i64 %v12, %p3
%v14 = getelementptr i8, ptr %p2, i64 %v13
%v15 = add i64 %p6, 1
%v16 = and i64 %v15, -2
%v17 = udiv i64 %v16, 2
%v18 = mul i64 %v17, 2
%v21 = icmp slt i64 0, %v18
br i1 %v21, label %b19, label %b20
b19:
%v22 = phi i64 [0, %b4], [%v297, %b296]
%v23 = mul i64 %v22, %v3
%v24 = getelementptr i8, ptr %p0, i64 %v23
%v25 = mul i64 %v22, %p5
%v26 = mul i64 %v6, 4
%v27 = add i64 %v25, %v26
%v28 = getelementptr i8, ptr %p4, i64 %v27
%v29 = icmp ne i64 %p9, 0
br label %b30
b30:
%v32 = phi i64 [0, %b19], [%v192, %b30]
%v33 = phi <4 x i32> [splat (i32 0), %b19], [%v133, %b30]
%v34 = phi <4 x i32> [splat (i32 0), %b19], [%v135, %b30]
%v35 = phi <4 x i32> [splat (i32 0), %b19], [%v141, %b30]
%v36 = phi <4 x i32> [splat (i32 0), %b19], [%v143, %b30]
%v37 = phi <4 x i32> [splat (i32 0), %b19], [%v149, %b30]
%v38 = phi <4 x i32> [splat (i32 0), %b19], [%v151, %b30]
%v39 = phi <4 x i32> [splat (i32 0), %b19], [%v157, %b30]
%v40 = phi <4 x i32> [splat (i32 0), %b19], [%v159, %b30]
%v41 = phi <4 x i32> [splat (i32 0), %b19], [%v165, %b30]
%v42 = phi <4 x i32> [splat (i32 0), %b19], [%v167, %b30]
%v43 = phi <4 x i32> [splat (i32 0), %b19], [%v173, %b30]
%v44 = phi <4 x i32> [splat (i32 0), %b19], [%v175, %b30]
%v45 = phi <4 x i32> [splat (i32 0), %b19], [%v181, %b30]
%v46 = phi <4 x i32> [splat (i32 0), %b19], [%v183, %b30]
%v47 = phi <4 x i32> [splat (i32 0), %b19], [%v189, %b30]
%v48 = phi <4 x i32> [splat (i32 0), %b19], [%v191, %b30]
%v49 = mul i64 %v32, 2
%v50 = getelementptr i8, ptr %v24, i64 %v49
%v51 = mul i64 %v32, 16
%v52 = getelementptr i8, ptr %v10, i64 %v51
%v53 = mul i64 %v32, 16
%v54 = getelementptr i8, ptr %v14, i64 %v53
%v55 = mul i64 8, 0
%v56 = getelementptr i8, ptr %v50, i64 %v55
%v57 = mul i64 8, 1
%v58 = getelementptr i8, ptr %v50, i64 %v57
%v59 = load <2 x i64>, ptr %v56, align 1
%v60 = shufflevector <2 x i64> %v59, <2 x i64> splat (i64 0), <2 x i32> <i32 0, i32 1>
%v61 = bitcast <2 x i64> %v60 to <16 x i8>
%v62 = load <16 x i8>, ptr %v52, align 1
%v63 = getelementptr i8, ptr %v52, i64 16
%v64 = load <16 x i8>, ptr %v63, align 1
%v65 = call <4 x i32> @llvm.aarch64.neon.smmla(<4 x i32> %v33, <16 x i8> %v61, <16 x i8> %v62)
%v66 = call <4 x i32> asm sideeffect "", "=w,0"(<4 x i32> %v65)
%v67 = call <4 x i32> @llvm.aarch64.neon.smmla(<4 x i32> %v34, <16 x i8> %v61, <16 x i8> %v64)
%v68 = call <4 x i32> asm sideeffect "", "=w,0"(<4 x i32> %v67)
%v69 = getelementptr i8, ptr %v52, i64 32
%v70 = load <16 x i8>, ptr %v69, align 1
%v71 = getelementptr i8, ptr %v52, i64 48
%v72 = load <16 x i8>, ptr %v71, align 1
%v73 = call <4 x i32> @llvm.aarch64.neon.smmla(<4 x i32> %v35, <16 x i8> %v61, <16 x i8> %v70)
%v74 = call <4 x i32> asm sideeffect "", "=w,0"(<4 x i32> %v73)
%v75 = call <4 x i32> @llvm.aarch64.neon.smmla(<4 x i32> %v36, <16 x i8> %v61, <16 x i8> %v72)
%v76 = call <4 x i32> asm sideeffect "", "=w,0"(<4 x i32> %v75)
%v77 = getelementptr i8, ptr %v52, i64 64
%v78 = load <16 x i8>, ptr %v77, align 1
%v79 = getelementptr i8, ptr %v52, i64 80
%v80 = load <16 x i8>, ptr %v79, align 1
%v81 = call <4 x i32> @llvm.aarch64.neon.smmla(<4 x i32> %v37, <16 x i8> %v61, <16 x i8> %v78)
%v82 = call <4 x i32> asm sideeffect "", "=w,0"(<4 x i32> %v81)
%v83 = call <4 x i32> @llvm.aarch64.neon.smmla(<4 x i32> %v38, <16 x i8> %v61, <16 x i8> %v80)
%v84 = call <4 x i32> asm sideeffect "", "=w,0"(<4 x i32> %v83)
%v85 = getelementptr i8, ptr %v52, i64 96
%v86 = load <16 x i8>, ptr %v85, align 1
%v87 = getelementptr i8, ptr %v52, i64 112
%v88 = load <16 x i8>, ptr %v87, align 1
%v89 = call <4 x i32> @llvm.aarch64.neon.smmla(<4 x i32> %v39, <16 x i8> %v61, <16 x i8> %v86)
%v90 = call <4 x i32> asm sideeffect "", "=w,0"(<4 x i32> %v89)
%v91 = call <4 x i32> @llvm.aarch64.neon.smmla(<4 x i32> %v40, <16 x i8> %v61, <16 x i8> %v88)
%v92 = call <4 x i32> asm sideeffect "", "=w,0"(<4 x i32> %v91)
%v93 = load <16 x i8>, ptr %v54, align 1
%v94 = getelementptr i8, ptr %v54, i64 16
%v95 = load <16 x i8>, ptr %v94, align 1
%v96 = call <4 x i32> @llvm.aarch64.neon.smmla(<4 x i32> %v41, <16 x i8> %v61, <16 x i8> %v93)
%v97 = call <4 x i32> asm sideeffect "", "=w,0"(<4 x i32> %v96)
%v98 = call <4 x i32> @llvm.aarch64.neon.smmla(<4 x i32> %v42, <16 x i8> %v61, <16 x i8> %v95)
%v99 = call <4 x i32> asm sideeffect "", "=w,0"(<4 x i32> %v98)
%v100 = getelementptr i8, ptr %v54, i64 32
%v101 = load <16 x i8>, ptr %v100, align 1
%v102 = getelementptr i8, ptr %v54, i64 48
%v103 = load <16 x i8>, ptr %v102, align 1
%v104 = call <4 x i32> @llvm.aarch64.neon.smmla(<4 x i32> %v43, <16 x i8> %v61, <16 x i8> %v101)
%v105 = call <4 x i32> asm sideeffect "", "=w,0"(<4 x i32> %v104)
%v106 = call <4 x i32> @llvm.aarch64.neon.smmla(<4 x i32> %v44, <16 x i8> %v61, <16 x i8> %v103)
%v107 = call <4 x i32> asm sideeffect "", "=w,0"(<4 x i32> %v106)
%v108 = getelementptr i8, ptr %v54, i64 64
%v109 = load <16 x i8>, ptr %v108, align 1
%v110 = getelementptr i8, ptr %v54, i64 80
%v111 = load <16 x i8>, ptr %v110, align 1
%v112 = call <4 x i32> @llvm.aarch64.neon.smmla(<4 x i32> %v45, <16 x i8> %v61, <16 x i8> %v109)
%v113 = call <4 x i32> asm sideeffect "", "=w,0"(<4 x i32> %v112)
%v114 = call <4 x i32> @llvm.aarch64.neon.smmla(<4 x i32> %v46, <16 x i8> %v61, <16 x i8> %v111)
%v115 = call <4 x i32> asm sideeffect "", "=w,0"(<4 x i32> %v114)
%v116 = getelementptr i8, ptr %v54, i64 96
%v117 = load <16 x i8>, ptr %v116, align 1
%v118 = getelementptr i8, ptr %v54, i64 112
%v119 = load <16 x i8>, ptr %v118, align 1
%v120 = call <4 x i32> @llvm.aarch64.neon.smmla(<4 x i32> %v47, <16 x i8> %v61, <16 x i8> %v117)
%v121 = call <4 x i32> asm sideeffect "", "=w,0"(<4 x i32> %v120)
%v122 = call <4 x i32> @llvm.aarch64.neon.smmla(<4 x i32> %v48, <16 x i8> %v61, <16 x i8> %v119)
%v123 = call <4 x i32> asm sideeffect "", "=w,0"(<4 x i32> %v122)
%v124 = getelementptr i8, ptr %v56, i64 16
%v125 = load <2 x i64>, ptr %v124, align 1
%v126 = shufflevector <2 x i64> %v125, <2 x i64> splat (i64 0), <2 x i32> <i32 0, i32 1>
%v127 = bitcast <2 x i64> %v126 to <16 x i8>
%v128 = getelementptr i8, ptr %v52, i64 128
%v129 = load <16 x i8>, ptr %v128, align 1
%v130 = getelementptr i8, ptr %v52, i64 144
%v131 = load <16 x i8>, ptr %v130, align 1
%v132 = call <4 x i32> @llvm.aarch64.neon.smmla(<4 x i32> %v66, <16 x i8> %v127, <16 x i8> %v129)
%v133 = call <4 x i32> asm sideeffect "", "=w,0"(<4 x i32> %v132)
%v134 = call <4 x i32> @llvm.aarch64.neon.smmla(<4 x i32> %v68, <16 x i8> %v127, <16 x i8> %v131)
%v135 = call <4 x i32> asm sideeffect "", "=w,0"(<4 x i32> %v134)
%v136 = getelementptr i8, ptr %v52, i64 160
%v137 = load <16 x i8>, ptr %v136, align 1
%v138 = getelementptr i8, ptr %v52, i64 176
%v139 = load <16 x i8>, ptr %v138, align 1
%v140 = call <4 x i32> @llvm.aarch64.neon.smmla(<4 x i32> %v74, <16 x i8> %v127, <16 x i8> %v137)
%v141 = call <4 x i32> asm sideeffect "", "=w,0"(<4 x i32> %v140)
%v142 = call <4 x i32> @llvm.aarch64.neon.smmla(<4 x i32> %v76, <16 x i8> %v127, <16 x i8> %v139)
%v143 = call <4 x i32> asm sideeffect "", "=w,0"(<4 x i32> %v142)
%v144 = getelementptr i8, ptr %v52, i64 192
%v145 = load <16 x i8>, ptr %v144, align 1
%v146 = getelementptr i8, ptr %v52, i64 208
%v147 = load <16 x i8>, ptr %v146, align 1
%v148 = call <4 x i32> @llvm.aarch64.neon.smmla(<4 x i32> %v82, <16 x i8> %v127, <16 x i8> %v145)
%v149 = call <4 x i32> asm sideeffect "", "=w,0"(<4 x i32> %v148)
%v150 = call <4 x i32> @llvm.aarch64.neon.smmla(<4 x i32> %v84, <16 x i8> %v127, <16 x i8> %v147)
%v151 = call <4 x i32> asm sideeffect "", "=w,0"(<4 x i32> %v150)
%v152 = getelementptr i8, ptr %v52, i64 224
%v153 = load <16 x i8>, ptr %v152, align 1
%v154 = getelementptr i8, ptr %v52, i64 240
%v155 = load <16 x i8>, ptr %v154, align 1
%v156 = call <4 x i32> @llvm.aarch64.neon.smmla(<4 x i32> %v90, <16 x i8> %v127, <16 x i8> %v153)
%v157 = call <4 x i32> asm sideeffect "", "=w,0"(<4 x i32> %v156)
%v158 = call <4 x i32> @llvm.aarch64.neon.smmla(<4 x i32> %v92, <16 x i8> %v127, <16 x i8> %v155)
%v159 = call <4 x i32> asm sideeffect "", "=w,0"(<4 x i32> %v158)
%v160 = getelementptr i8, ptr %v54, i64 128
%v161 = load <16 x i8>, ptr %v160, align 1
%v162 = getelementptr i8, ptr %v54, i64 144
%v163 = load <16 x i8>, ptr %v162, align 1
%v164 = call <4 x i32> @llvm.aarch64.neon.smmla(<4 x i32> %v97, <16 x i8> %v127, <16 x i8> %v161)
%v165 = call <4 x i32> asm sideeffect "", "=w,0"(<4 x i32> %v164)
%v166 = call <4 x i32> @llvm.aarch64.neon.smmla(<4 x i32> %v99, <16 x i8> %v127, <16 x i8> %v163)
%v167 = call <4 x i32> asm sideeffect "", "=w,0"(<4 x i32> %v166)
%v168 = getelementptr i8, ptr %v54, i64 160
%v169 = load <16 x i8>, ptr %v168, align 1
%v170 = getelementptr i8, ptr %v54, i64 176
%v171 = load <16 x i8>, ptr %v170, align 1
%v172 = call <4 x i32> @llvm.aarch64.neon.smmla(<4 x i32> %v105, <16 x i8> %v127, <16 x i8> %v169)
%v173 = call <4 x i32> asm sideeffect "", "=w,0"(<4 x i32> %v172)
%v174 = call <4 x i32> @llvm.aarch64.neon.smmla(<4 x i32> %v107, <16 x i8> %v127, <16 x i8> %v171)
%v175 = call <4 x i32> asm sideeffect "", "=w,0"(<4 x i32> %v174)
%v176 = getelementptr i8, ptr %v54, i64 192
%v177 = load <16 x i8>, ptr %v176, align 1
%v178 = getelementptr i8, ptr %v54, i64 208
%v179 = load <16 x i8>, ptr %v178, align 1
%v180 = call <4 x i32> @llvm.aarch64.neon.smmla(<4 x i32> %v113, <16 x i8> %v127, <16 x i8> %v177)
%v181 = call <4 x i32> asm sideeffect "", "=w,0"(<4 x i32> %v180)
%v182 = call <4 x i32> @llvm.aarch64.neon.smmla(<4 x i32> %v115, <16 x i8> %v127, <16 x i8> %v179)
%v183 = call <4 x i32> asm sideeffect "", "=w,0"(<4 x i32> %v182)
%v184 = getelementptr i8, ptr %v54, i64 224
%v185 = load <16 x i8>, ptr %v184, align 1
%v186 = getelementptr i8, ptr %v54, i64 240
%v187 = load <16 x i8>, ptr %v186, align 1
%v188 = call <4 x i32> @llvm.aarch64.neon.smmla(<4 x i32> %v121, <16 x i8> %v127, <16 x i8> %v185)
%v189 = call <4 x i32> asm sideeffect "", "=w,0"(<4 x i32> %v188)
%v190 = call <4 x i32> @llvm.aarch64.neon.smmla(<4 x i32> %v123, <16 x i8> %v127, <16 x i8> %v187)
%v191 = call <4 x i32> asm sideeffect "", "=w,0"(<4 x i32> %v190)
%v192 = add i64 %v32, 16
%v193 = icmp slt i64 %v192, %p8
br i1 %v193, label %b30, label %b31
b31:
%v194 = mul i64 %p5, 0
%v195 = getelementptr i8, ptr %v28, i64 %v194
%v196 = mul i64 %p5, 1
%v197 = getelementptr i8, ptr %v28, i64 %v196
%v198 = bitcast <4 x i32> %v133 to <2 x i64>
%v199 = bitcast <4 x i32> %v135 to <2 x i64>
%v200 = shufflevector <2 x i64> %v198, <2 x i64> %v199, <2 x i32> <i32 0, i32 2>
%v201 = bitcast <2 x i64> %v200 to <4 x i32>
%v202 = shufflevector <2 x i64> %v198, <2 x i64> %v199, <2 x i32> <i32 1, i32 3>
%v203 = bitcast <2 x i64> %v202 to <4 x i32>
%v204 = bitcast <4 x i32> %v141 to <2 x i64>
%v205 = bitcast <4 x i32> %v143 to <2 x i64>
%v206 = shufflevector <2 x i64> %v204, <2 x i64> %v205, <2 x i32> <i32 0, i32 2>
%v207 = bitcast <2 x i64> %v206 to <4 x i32>
%v208 = shufflevector <2 x i64> %v204, <2 x i64> %v205, <2 x i32> <i32 1, i32 3>
%v209 = bitcast <2 x i64> %v208 to <4 x i32>
%v210 = getelementptr i8, ptr %v195, i64 16
%v211 = getelementptr i8, ptr %v197, i64 16
%v212 = bitcast <4 x i32> %v149 to <2 x i64>
%v213 = bitcast <4 x i32> %v151 to <2 x i64>
%v214 = shufflevector <2 x i64> %v212, <2 x i64> %v213, <2 x i32> <i32 0, i32 2>
%v215 = bitcast <2 x i64> %v214 to <4 x i32>
%v216 = shufflevector <2 x i64> %v212, <2 x i64> %v213, <2 x i32> <i32 1, i32 3>
%v217 = bitcast <2 x i64> %v216 to <4 x i32>
%v218 = getelementptr i8, ptr %v195, i64 32
%v219 = getelementptr i8, ptr %v197, i64 32
%v220 = bitcast <4 x i32> %v157 to <2 x i64>
%v221 = bitcast <4 x i32> %v159 to <2 x i64>
%v222 = shufflevector <2 x i64> %v220, <2 x i64> %v221, <2 x i32> <i32 0, i32 2>
%v223 = bitcast <2 x i64> %v222 to <4 x i32>
%v224 = shufflevector <2 x i64> %v220, <2 x i64> %v221, <2 x i32> <i32 1, i32 3>
%v225 = bitcast <2 x i64> %v224 to <4 x i32>
%v226 = getelementptr i8, ptr %v195, i64 48
%v227 = getelementptr i8, ptr %v197, i64 48
%v228 = bitcast <4 x i32> %v165 to <2 x i64>
%v229 = bitcast <4 x i32> %v167 to <2 x i64>
%v230 = shufflevector <2 x i64> %v228, <2 x i64> %v229, <2 x i32> <i32 0, i32 2>
%v231 = bitcast <2 x i64> %v230 to <4 x i32>
%v232 = shufflevector <2 x i64> %v228, <2 x i64> %v229, <2 x i32> <i32 1, i32 3>
%v233 = bitcast <2 x i64> %v232 to <4 x i32>
%v234 = getelementptr i8, ptr %v195, i64 64
%v235 = getelementptr i8, ptr %v197, i64 64
%v236 = bitcast <4 x i32> %v173 to <2 x i64>
%v237 = bitcast <4 x i32> %v175 to <2 x i64>
%v238 = shufflevector <2 x i64> %v236, <2 x i64> %v237, <2 x i32> <i32 0, i32 2>
%v239 = bitcast <2 x i64> %v238 to <4 x i32>
%v240 = shufflevector <2 x i64> %v236, <2 x i64> %v237, <2 x i32> <i32 1, i32 3>
%v241 = bitcast <2 x i64> %v240 to <4 x i32>
%v242 = getelementptr i8, ptr %v195, i64 80
%v243 = getelementptr i8, ptr %v197, i64 80
%v244 = bitcast <4 x i32> %v181 to <2 x i64>
%v245 = bitcast <4 x i32> %v183 to <2 x i64>
%v246 = shufflevector <2 x i64> %v244, <2 x i64> %v245, <2 x i32> <i32 0, i32 2>
%v247 = bitcast <2 x i64> %v246 to <4 x i32>
%v248 = shufflevector <2 x i64> %v244, <2 x i64> %v245, <2 x i32> <i32 1, i32 3>
%v249 = bitcast <2 x i64> %v248 to <4 x i32>
%v250 = getelementptr i8, ptr %v195, i64 96
%v251 = getelementptr i8, ptr %v197, i64 96
%v252 = bitcast <4 x i32> %v189 to <2 x i64>
%v253 = bitcast <4 x i32> %v191 to <2 x i64>
%v254 = shufflevector <2 x i64> %v252, <2 x i64> %v253, <2 x i32> <i32 0, i32 2>
%v255 = bitcast <2 x i64> %v254 to <4 x i32>
%v256 = shufflevector <2 x i64> %v252, <2 x i64> %v253, <2 x i32> <i32 1, i32 3>
%v257 = bitcast <2 x i64> %v256 to <4 x i32>
%v258 = getelementptr i8, ptr %v195, i64 112
%v259 = getelementptr i8, ptr %v197, i64 112
br i1 %v29, label %b260, label %b261
b260:
%v262 = load <4 x i32>, ptr %v195, align 1
%v263 = add <4 x i32> %v262, %v201
store <4 x i32> %v263, ptr %v195, align 1
%v264 = load <4 x i32>, ptr %v197, align 1
%v265 = add <4 x i32> %v264, %v203
store <4 x i32> %v265, ptr %v197, align 1
%v266 = load <4 x i32>, ptr %v210, align 1
%v267 = add <4 x i32> %v266, %v207
store <4 x i32> %v267, ptr %v210, align 1
%v268 = load <4 x i32>, ptr %v211, align 1
%v269 = add <4 x i32> %v268, %v209
store <4 x i32> %v269, ptr %v211, align 1
%v270 = load <4 x i32>, ptr %v218, align 1
%v271 = add <4 x i32> %v270, %v215
store <4 x i32> %v271, ptr %v218, align 1
%v272 = load <4 x i32>, ptr %v219, align 1
%v273 = add <4 x i32> %v272, %v217
store <4 x i32> %v273, ptr %v219, align 1
%v274 = load <4 x i32>, ptr %v226, align 1
%v275 = add <4 x i32> %v274, %v223
store <4 x i32> %v275, ptr %v226, align 1
%v276 = load <4 x i32>, ptr %v227, align 1
%v277 = add <4 x i32> %v276, %v225
store <4 x i32> %v277, ptr %v227, align 1
%v278 = load <4 x i32>, ptr %v234, align 1
%v279 = add <4 x i32> %v278, %v231
store <4 x i32> %v279, ptr %v234, align 1
%v280 = load <4 x i32>, ptr %v235, align 1
%v281 = add <4 x i32> %v280, %v233
store <4 x i32> %v281, ptr %v235, align 1
%v282 = load <4 x i32>, ptr %v242, align 1
%v283 = add <4 x i32> %v282, %v239
store <4 x i32> %v283, ptr %v242, align 1
%v284 = load <4 x i32>, ptr %v243, align 1
%v285 = add <4 x i32> %v284, %v241
store <4 x i32> %v285, ptr %v243, align 1
%v286 = load <4 x i32>, ptr %v250, align 1
%v287 = add <4 x i32> %v286, %v247
store <4 x i32> %v287, ptr %v250, align 1
%v288 = load <4 x i32>, ptr %v251, align 1
%v289 = add <4 x i32> %v288, %v249
store <4 x i32> %v289, ptr %v251, align 1
%v290 = load <4 x i32>, ptr %v258, align 1
%v291 = add <4 x i32> %v290, %v255
store <4 x i32> %v291, ptr %v258, align 1
%v292 = load <4 x i32>, ptr %v259, align 1
%v293 = add <4 x i32> %v292, %v257
store <4 x i32> %v293, ptr %v259, align 1
br label %b261
b261:
%v294 = xor i1 %v29, -1
br i1 %v294, label %b295, label %b296
b295:
store <4 x i32> %v201, ptr %v195, align 1
store <4 x i32> %v203, ptr %v197, align 1
store <4 x i32> %v207, ptr %v210, align 1
store <4 x i32> %v209, ptr %v211, align 1
store <4 x i32> %v215, ptr %v218, align 1
store <4 x i32> %v217, ptr %v219, align 1
store <4 x i32> %v223, ptr %v226, align 1
store <4 x i32> %v225, ptr %v227, align 1
store <4 x i32> %v231, ptr %v234, align 1
store <4 x i32> %v233, ptr %v235, align 1
store <4 x i32> %v239, ptr %v242, align 1
store <4 x i32> %v241, ptr %v243, align 1
store <4 x i32> %v247, ptr %v250, align 1
store <4 x i32> %v249, ptr %v251, align 1
store <4 x i32> %v255, ptr %v258, align 1
store <4 x i32> %v257, ptr %v259, align 1
br label %b296
b296:
%v297 = add i64 %v22, 2
%v298 = icmp slt i64 %v297, %v18
br i1 %v298, label %b19, label %b20
b20:
%v299 = sub i64 %v16, %v18
%v300 = mul i64 %v18, %v3
%v301 = getelementptr i8, ptr %p0, i64 %v300
%v302 = add i64 %v6, 32
%v303 = icmp slt i64 %v302, %p7
br i1 %v303, label %b4, label %b5
b5:
ret void
}